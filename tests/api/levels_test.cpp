#include "measuring.h"

using wattline::Level;
using Levels = Measuring;

static_assert(sizeof(Level) == 1);
static_assert(Level::off < Level::basic && Level::basic < Level::kernel);
static_assert(Level{0} == Level::off && Level{1} == Level::basic && Level{2} == Level::kernel);

TEST_F(Levels, ParseFromTheirOwnNames) {
  for (const auto& [name, level] :
       {std::pair{"off", Level::off}, {"basic", Level::basic}, {"kernel", Level::kernel}}) {
    EXPECT_EQ(wattline::parse_level(name), level);
    EXPECT_STREQ(wattline::level_name(level), name);
  }
  EXPECT_EQ(wattline::parse_level(std::string_view("office", 3)), Level::off);
}

TEST_F(Levels, AnyOtherNameIsRefusedWithTheThree) {
  for (const char* name : {"Basic", "on", "1", " off", "off ", ""}) {
    EXPECT_EQ(wattline::parse_level(name), std::nullopt) << name;
    for (const char* known : {"off", "basic", "kernel"}) {
      EXPECT_PRED2(has, wattline::last_error(), known);
    }
  }
}

TEST_F(Levels, ANumberThatIsNoLevelChangesNothing) {
  const wattline::Status status = wattline::set_level(Level{3});
  EXPECT_EQ(status.code(), WATTLINE_INVALID_ARGUMENT);
  EXPECT_PRED2(has, status.message(), "level");
  EXPECT_EQ(wattline::level(), Level::basic);
  EXPECT_EQ(wattline::level_name(Level{3}), nullptr);
}

TEST_F(Levels, ChangeWhileRunningAndEachIncludesThoseBelow) {
  wattline::set_level(Level::off);
  const auto counter = wattline::counter(own("counter"));
  const auto timer = wattline::timer(own("timer"));
  const auto kernel = wattline::kernel(own("kernel"));
  int amount = 1;
  for (const Level level : {Level::off, Level::basic, Level::off, Level::kernel, Level::basic}) {
    ASSERT_TRUE(wattline::set_level(level));
    EXPECT_EQ(wattline::level(), level);
    EXPECT_EQ(wattline::is_on(), level != Level::off);
    EXPECT_EQ(static_cast<bool>(wattline::span(own("span"))), level != Level::off);
    counter.add(amount);
    timer.record(amount);
    kernel.record(amount);
    amount *= 10;
  }
  wattline::set_level(Level::off);
  EXPECT_EQ(counter.value(), 11'010);
  EXPECT_EQ(timer.snapshot().sum, 11'010);
  EXPECT_EQ(kernel.metrics().total_execution_time_ns(), 11'010);
}

TEST_F(Levels, WhatBeganAtOffRecordsNothing) {
  const auto timer = wattline::timer(own("timer"));
  const auto kernel = wattline::kernel(own("kernel"));
  wattline::set_level(Level::off);
  {
    const auto span = wattline::span(own("span"));
    const auto timing = timer.time();
    const auto execution = kernel.time();
    wattline::set_level(Level::basic);
  }
  EXPECT_EQ(timer.snapshot().count, 0U);
  EXPECT_EQ(kernel.metrics().execution_count(), 0U);
}

TEST_F(Levels, ASpanThatEndsAtOffLeavesNothingOpen) {
  for (int round = 0; round < 5'000; ++round) {
    wattline::set_level(Level::basic);
    const auto span = wattline::span(own("span"));
    const auto beside = wattline::Track().span(own("beside"));
    ASSERT_TRUE(span && beside);
    wattline::set_level(Level::off);
  }
  wattline::set_level(Level::basic);
  EXPECT_EQ(new_losses(), (Counts{{"unfinished_spans", 10'000}}));
}

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <filesystem>

#include "analysis/moment.h"
#include "cli/injection.h"
#include "collector/output_path.h"
#include "model/error.h"

namespace wattline::cli {
namespace {

using analysis::parse_moment;
using collector::output_path;

std::string expanded(const std::string& pattern, const Dimensions& dimensions = {}) {
  return output_path(pattern, "node1", dimensions, 42).path;
}

TEST(OutputPath, ExpandsEachPlaceholderOnce) {
  EXPECT_EQ(expanded("%j/%h-%r-%p.pftrace", {{"job", "%p"}, {"rank", 3}}), "%p/node1-3-42.pftrace");
  EXPECT_EQ(expanded("%j-%r"), "none-all");
  EXPECT_EQ(expanded("%%h-%x-100%"), "%h-%x-100%");
}

TEST(OutputPath, ChoosesTheNameOnlyInAFolder) {
  EXPECT_EQ(expanded(""), "wattline-node1-42.pftrace");
  EXPECT_EQ(expanded("."), "./wattline-node1-42.pftrace");
  EXPECT_EQ(expanded("new/", {{"rank", 3}}), "new/wattline-node1-rank3-42.pftrace");
  EXPECT_TRUE(output_path("new/", "node1", {}, 42).is_ours_to_choose);
  EXPECT_FALSE(output_path("new/run.pftrace", "node1", {}, 42).is_ours_to_choose);
}

TEST(OutputPath, KeepsAnyJobNameToOneFolder) {
  EXPECT_TRUE(rc::check([] {
    const auto job =
        *rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::element('.', '/', '\0', 'a')));
    const std::filesystem::path path = expanded("out/%j/run", {{"job", job}});
    RC_ASSERT(path.lexically_normal().parent_path().parent_path().string() == "out");
    RC_ASSERT(path.string().find('\0') == std::string::npos);
  }));
}

TEST(Moment, ReadsEachUnit) {
  for (const auto& [text, nanos] : std::map<std::string, Nanos>{{"7ns", 7},
                                                                {"2.5us", 2'500},
                                                                {"200ms", 200'000'000},
                                                                {"1.5s", 1'500'000'000},
                                                                {"3", 3'000'000'000},
                                                                {"2min", 120'000'000'000},
                                                                {"1h", 3'600'000'000'000}}) {
    EXPECT_EQ(parse_moment(text).value, nanos) << text;
    EXPECT_FALSE(parse_moment(text).absolute) << text;
  }
}

TEST(Moment, ReadsAUnixTimeToTheNanosecond) {
  EXPECT_TRUE(rc::check([] {
    const Nanos fraction = *rc::gen::resize(100, rc::gen::inRange(100'000'000, 1'000'000'000));
    for (const char* point : {"", "."}) {
      const auto moment = parse_moment("1700000000" + (point + std::to_string(fraction)));
      RC_ASSERT(moment.absolute);
      RC_ASSERT(moment.value == 1'700'000'000'000'000'000 + fraction);
    }
  }));
}

TEST(Moment, RefusesWhatIsNoTime) {
  for (const char* text : {"", "s", "-1s", "1 s", "1day", "nan", "inf", "99999999999h"}) {
    EXPECT_THROW(parse_moment(text), Error) << text;
  }
}

class InjectionPlan : public testing::Test {
  void SetUp() override {
    for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH", "OPENCL_LAYERS"}) {
      unsetenv(name);
    }
  }
};

TEST_F(InjectionPlan, ReplacesAnOuterRunAndKeepsOtherLayers) {
  setenv("CUDA_INJECTION64_PATH", "/outer/libwattline.so", 1);
  setenv("OPENCL_LAYERS", "/a.so:/outer/libwattline.so::/b.so", 1);
  const Injection injection = plan_injection("/lib/libwattline.so", "/session");
  EXPECT_EQ(injection.variables, (std::map<std::string, std::string>{
                                     {"CUDA_INJECTION64_PATH", "/lib/libwattline.so"},
                                     {"NVTX_INJECTION64_PATH", "/lib/libwattline.so"},
                                     {"OPENCL_LAYERS", "/a.so:/b.so:/lib/libwattline.so"},
                                     {"WATTLINE_SESSION", "/session"}}));
  EXPECT_TRUE(injection.notes.empty());
}

TEST_F(InjectionPlan, YieldsToAnotherToolAndSaysSo) {
  setenv("NVTX_INJECTION64_PATH", "/opt/tool.so", 1);
  const Injection injection = plan_injection("/lib/libwattline.so", "/session");
  EXPECT_FALSE(injection.variables.contains("NVTX_INJECTION64_PATH"));
  EXPECT_TRUE(injection.variables.contains("CUDA_INJECTION64_PATH"));
  ASSERT_EQ(injection.notes.size(), 1U);
  EXPECT_EQ(injection.notes[0].code, "injection_yielded");
}

}  // namespace
}  // namespace wattline::cli

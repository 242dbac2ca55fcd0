#include "formats/html/page.h"

#include <fmt/core.h>

#include "formats/html/assets.h"
#include "formats/html/sections.h"
#include "formats/text/last_moments.h"
#include "formats/text/layout.h"
#include "formats/text/report.h"

namespace wattline::html {
namespace {

constexpr std::string_view skeleton = R"(<!DOCTYPE html>
<html lang=en>
<head>
<meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name=viewport content="width=device-width, initial-scale=1">
<meta name=referrer content=no-referrer>
<link rel=icon href="data:,">
<title>{title} - wattline</title>
<style>{style}</style>
</head>
<body>
<header><a class=brand href=#top>wattline</a><nav aria-label=Sections>{links}</nav>
<button id=theme class=scripted type=button>Theme</button></header>
<main>{main}</main>
<script>{script}</script>
</body>
</html>
)";

// With the style, the script and the bill, the page then stays under 5 MB if its kernels' names do.
constexpr std::size_t most_section_bytes = 4'500'000;

class Sections {
 public:
  void add(std::string_view id, const char* title, const Markup& content) {
    if (content.is_empty()) return;
    links += tag(fmt::format("a href=#{}", id), title);
    all += Markup::raw("\n") + tag(fmt::format("section id={}", id), tag("h2", title) + content);
  }

  Markup links;
  Markup all;
};

Markup last_moments(const Summary& summary) {
  const std::string lines = text::last_moments_sections(summary, text::default_rows);
  // The section has the first line as its title.
  return preformatted(lines.substr(lines.find('\n', 1) + 1));
}

}  // namespace

std::string render(const Summary& summary) {
  const std::string subject = text::fit(subject_of(summary), 200);
  Sections sections;
  sections.all = tag("h1", subject) + facts(summary);
  sections.add("findings", "Findings", findings(summary));
  sections.add("last-moments", "Last moments", last_moments(summary));
  sections.all += figures(summary);
  sections.add("over-time", "Over time", charts(summary));
  sections.add("ranks", "Ranks", ranks(summary));
  sections.add("kernels", "Kernels", kernels(summary));
  Sections last;
  last.add("ranges", "Ranges", ranges(summary));
  last.add("copies", "Copies and calls", copies_and_calls(summary));
  last.add("metrics", "Metrics", metrics(summary));
  last.add("devices", "Devices", devices(summary));
  last.add("losses", "Losses", losses(summary));
  last.add("trace", "Trace", inputs(summary));
  const std::size_t used = sections.all.str().size() + last.all.str().size();
  sections.add("requests", "Requests",
               requests(summary, most_section_bytes - std::min(used, most_section_bytes)));
  sections.links += last.links;
  sections.all += last.all;
  return fmt::format(fmt::runtime(skeleton), fmt::arg("digest", page_script_digest()),
                     fmt::arg("title", Markup(subject).str()), fmt::arg("style", page_style()),
                     fmt::arg("links", sections.links.str()), fmt::arg("main", sections.all.str()),
                     fmt::arg("script", page_script()));
}

}  // namespace wattline::html

// The files of assets/, as the build embeds them.
#pragma once

namespace wattline::html {

const char* page_style();
const char* page_script();
const char* page_script_digest();  // SHA-256, in base64.

}  // namespace wattline::html

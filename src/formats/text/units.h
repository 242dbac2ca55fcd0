// Quantities for people: three significant digits unless exact, in ASCII.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/nanos.h"

namespace wattline::text {

std::string duration(Nanos time);                                 // "45.4 ms"
std::string size(std::int64_t bytes);                             // "1.95 GiB"
std::string bandwidth(double bytes_per_second);                   // "9.93 GB/s"
std::string share(std::int64_t part, std::int64_t whole);         // "28.2%", or "-" of nothing
std::string number(std::uint64_t count);                          // "20,002"
std::string counted(std::uint64_t count, std::string_view noun);  // "1 run", "2 runs"
std::string joules(double energy);                                // "1.31 kJ"
std::string watts(double power);                                  // "59.2 W"
std::string significant(double value);                            // "0.000364"

// At most 16 columns, whatever a program measured: "20,002", "-0.3333", "1.845e+19".
std::string figure(double value);

// To a tenth of a joule, so that it can be checked against the meter: "1,308.9 J".
std::string exact_joules(double energy);

// Every digit, as --from and --to read it: "0.00125 s". Zeros are kept up to `decimals` places.
std::string exact_seconds(Nanos time, std::size_t decimals = 0);

}  // namespace wattline::text

// wattline's C++ interface, for C++17 and later. base.hpp gives the rules that hold for all of it.
#ifndef WATTLINE_WATTLINE_HPP
#define WATTLINE_WATTLINE_HPP

#include "wattline/base.hpp"
#include "wattline/collectives.hpp"
#include "wattline/devices.hpp"
#include "wattline/energy.hpp"
#include "wattline/kernels.hpp"
#include "wattline/metrics.hpp"
#include "wattline/recorder.hpp"
#include "wattline/serving.hpp"
#include "wattline/spans.hpp"
#include "wattline/telemetry.hpp"

#endif

// wattline's C interface, for C99 and later. c/base.h gives the rules that hold for all of it.
#ifndef WATTLINE_WATTLINE_H
#define WATTLINE_WATTLINE_H

#include "wattline/c/base.h"
#include "wattline/c/collectives.h"
#include "wattline/c/devices.h"
#include "wattline/c/kernels.h"
#include "wattline/c/metrics.h"
#include "wattline/c/recorder.h"
#include "wattline/c/serving.h"
#include "wattline/c/spans.h"
#include "wattline/c/telemetry.h"

#endif

#ifndef WATTLINE_C_TELEMETRY_H
#define WATTLINE_C_TELEMETRY_H

#include "wattline/c/base.h"

#endif

#ifndef WATTLINE_C_DEVICES_H
#define WATTLINE_C_DEVICES_H

#include "wattline/c/base.h"

#endif

#include "api/boundary.h"

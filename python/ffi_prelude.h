#include "splice/runtime.h"

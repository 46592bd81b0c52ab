#include "splice/model.h"

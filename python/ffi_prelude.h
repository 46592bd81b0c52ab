#include "splice/model.h"
#include "splice/remote.h"

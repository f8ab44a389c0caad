// What components need besides tuples: bytes, time, values as keys, and messages for the operator.
#pragma once

#include "alloc/bytes.h"
#include "alloc/clock.h"
#include "alloc/key.h"
#include "alloc/log.h"

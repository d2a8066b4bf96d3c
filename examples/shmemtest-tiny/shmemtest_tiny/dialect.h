/* What the generated calls include. A library with signals, teams or contexts would also define
   their types and constants here. */
#pragma once
#include <tiny.h>

#include "runner.h"

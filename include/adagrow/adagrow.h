// The whole public interface.
#pragma once

#include "adagrow/choices.h"
#include "adagrow/devices.h"
#include "adagrow/early_stopping.h"
#include "adagrow/error.h"
#include "adagrow/events.h"
#include "adagrow/exporters.h"
#include "adagrow/head.h"
#include "adagrow/hooks.h"
#include "adagrow/limits.h"
#include "adagrow/model.h"
#include "adagrow/options.h"
#include "adagrow/predictions.h"
#include "adagrow/report.h"
#include "adagrow/run_config.h"
#include "adagrow/table.h"
#include "adagrow/train.h"

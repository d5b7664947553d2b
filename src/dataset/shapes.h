// Validates the shapes of caller-supplied examples. Each function throws an InputError on failure.
#pragma once

#include "adagrow/examples.h"
#include "adagrow/head.h"

namespace adagrow {

void ValidateFeatureShapes(const Features& features, const FeatureLayout& layout);
void ValidateLabelShapes(const Examples& examples, const Head& head);

}  // namespace adagrow

#pragma once

// Training options as the API's message, and back, by the table of core/model/option_table.h.

#include "core/model/option_table.h"
#include "rbm/v1/training.pb.h"

namespace rbm::wire {

// Throws at a value that is outside its option's range.
TrainingOptions FromMessage(const v1::TrainingOptions& message);
// The message's other fields.
ColumnOptions ColumnOptionsOf(const v1::TrainingOptions& message);

v1::TrainingOptions ToMessage(const TrainingOptions& options);
void SetOption(const Option& option, double value, v1::TrainingOptions& message);
bool IsWholeNumber(const Option& option);

}  // namespace rbm::wire

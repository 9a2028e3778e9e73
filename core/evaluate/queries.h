#pragma once

// What any kind of model makes of rows. These may have holes, unless it says otherwise. Hidden
// layers are counted from 1, with 0 for the top.

#include "core/evaluate/missing.h"
#include "core/model/model.h"

namespace rbm {

// Fills the means of `outputs`, or its states. For states, the rows must be whole.
void InferHidden(const Model& model, size_t layer, RowsView rows, const Outputs& outputs,
                 const Execution& execution = {});

// The visible means, given whole rows of a hidden layer.
void Decode(const Model& model, size_t layer, RowsView hidden, MatrixView means,
            const Execution& execution = {});

// The visible means, given the features. In a bm, each is given all the other units.
void Reconstruct(const Model& model, RowsView rows, MatrixView means,
                 const Execution& execution = {});

// Fills the `expectations` or the `draws` of `outputs`. A DBN or an autoencoder asks its lowest
// RBM.
void Complete(const Model& model, RowsView rows, const Marginals& outputs,
              const Execution& execution = {});

// Throws unless the model has labels.
void RequireLabels(const Model& model);
// p(label | row), with a column for each of the model's labels.
void Classify(const Model& model, RowsView rows, MatrixView probabilities,
              const Execution& execution = {});

}  // namespace rbm

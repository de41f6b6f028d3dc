#pragma once

#include <string>

#include "store/store.h"

namespace evalbisect {

// The run that `reference` names: an id in the store, a run's folder, or a folder or archive with runs
// anywhere inside. Of several, `choice` picks one by the start or end of its id or by its cell; with no
// choice it is the only one that failed. An archive is unpacked under the store's downloads/, where it is no
// part of the history. Throws InputError.
Run locate_run(const Store& store, const std::string& reference, const std::string& choice);

}  // namespace evalbisect

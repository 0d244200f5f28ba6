#include "shelf_label.h"

namespace shelf_label {

// Define the function here.

}  // namespace shelf_label

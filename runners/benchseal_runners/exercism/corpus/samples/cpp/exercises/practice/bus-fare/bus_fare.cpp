#include "bus_fare.h"

namespace bus_fare {

// Define the function here.

}  // namespace bus_fare

#pragma once

#include <string>

namespace shelf_label {

std::string label(const std::string& title);

}  // namespace shelf_label

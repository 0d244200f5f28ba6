#include "shelf_label.h"

#include <cctype>

namespace shelf_label {

std::string label(const std::string& title) {
    std::string letters;
    char before = ' ';
    for (const char letter : title) {
        if (before == ' ' && letter != ' ') letters += std::toupper(static_cast<unsigned char>(letter));
        before = letter;
    }
    return letters;
}

}  // namespace shelf_label

/* The only C++ in tensord: <charconv> behind a C header. */
#include "proto/text/charconv.h"

#include <charconv>

bool td_from_chars_float(const char *text, const char *end, float *value)
{
    return std::from_chars(text, end, *value).ec == std::errc();
}

bool td_from_chars_double(const char *text, const char *end, double *value)
{
    return std::from_chars(text, end, *value).ec == std::errc();
}

char *td_to_chars_double(char *text, char *end, double value, bool scientific)
{
    auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
    return std::to_chars(text, end, value, format).ptr;
}

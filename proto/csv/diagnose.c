/* Guessing what a cell that is not a number was meant to be. */
#include <fnmatch.h>

#include "core/base/arith.h"
#include "proto/csv/cells.h"

const char *td_csv_diagnose(td_text text)
{
    /* Shell patterns, of which the first to match counts. */
    static const td_name_pair causes[] = {
        {"##*", "a spreadsheet shows that in a column that is too narrow"},
        {"#[A-Z]*", "it is a spreadsheet's error value"},
        {"=*", "it is a formula, and its value was not saved"},
        {"-", "a dash may be zero or a missing value, so write 0 or NA"},
        {"\u2013", "a dash may be zero or a missing value, so write 0 or NA"},
        {"\u2014", "a dash may be zero or a missing value, so write 0 or NA"},
        {"*\xef\xbc[\x90-\x99]*", "its digits are full-width"},
        {"[<>~]*[0-9]*", "it is a bound or an estimate"},
        {"[0-9]*-*-*[0-9]*", "it looks like a date"},
        {"[0-9]*/*/[0-9]*", "it looks like a date"},
        {"[0-9][0-9].[01][0-9].[12][0-9][0-9][0-9]*", "it looks like a date"},
        {"[0-9]*:[0-9][0-9]*", "it looks like a time"},
        {"[0-9]*/[0-9]*", "it is a fraction or a date"},
        {"[0-9]*-[0-9]*", "it is a range or a date"},
        {"[0-9]*-", "its minus stands after it"},
        {"*[0-9][.,]*[0-9][.,]*[0-9]", "its marks do not group thousands in threes"},
        {"[0-9]*[!0-9]", "it has a unit or a note after it"},
        {"-[0-9]*[!0-9]", "it has a unit or a note after it"},
        {"[A-Z][A-Z][A-Z] [0-9]*", "it has a currency's code before it"},
    };
    char cell[64] = "";
    if (td_text_size(text) >= sizeof cell)
        return NULL;
    memcpy(cell, text.at, td_text_size(text));
    for (size_t i = 0; i < TD_COUNT_OF(causes); i++)
        if (fnmatch(causes[i].key, cell, 0) == 0)
            return causes[i].value;
    return NULL;
}

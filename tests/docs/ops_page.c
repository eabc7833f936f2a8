/* Reads docs/ops.md, and writes it with all that follows the marker made anew from the op list. */
#include <stdio.h>
#include <string.h>

#include "core/ops/catalogue.h"
#include "tests/docs/page.h"

static const char marker[] = "<!-- The rest is written by `make docs`, from core/ops/list.h. -->\n";

/* A bar would end the cell, even between back-quotes. */
static void write_cell_text(const char *text)
{
    for (; *text; text++)
        printf("%s%c", *text == '|' ? "\\" : "", *text);
}

static void write_call(const td_signature *op)
{
    int inputs = td_input_count(op);
    printf("`%s(", op->name);
    for (int i = 0; i < inputs; i++)
        printf(op->variadic ? "%s[%s...]%s" : "%s%s%s", i ? ", " : "", op->inputs[i],
               i >= inputs - op->optional ? "?" : "");
    for (int i = 0; i < td_attr_count(op); i++) {
        const td_attr_spec *attr = &op->attrs[i];
        printf("%s%s", i ? ", " : "; ", attr->name);
        if (attr->fallback)
            printf("=%s", attr->fallback);
        else if (!attr->required)
            printf("?");
    }
    printf(")`");
}

static void write_row(const td_signature *op)
{
    printf("| ");
    write_call(op);
    printf(" | ");
    write_cell_text(op->doc);
    int aliases = 0;
    for (const char *alias; (alias = td_catalogue_alias(op, aliases)); aliases++)
        printf("%s`%s`", aliases ? ", " : " Also named ", alias);
    printf("%s |\n", aliases ? "." : "");
}

int main(void)
{
    if (!copy_head(marker))
        return 1;
    for (size_t i = 0; i < td_catalogue_size(); i++) {
        if (i == 0 || strcmp(td_catalogue_family(i), td_catalogue_family(i - 1)) != 0)
            printf("\n### %s\n\n| Op | Result |\n|---|---|\n", td_catalogue_family(i));
        write_row(td_catalogue_entry(i));
    }
    return fflush(stdout) != 0 || ferror(stdout);
}

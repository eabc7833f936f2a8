/* Reads docs/onnx.md, and writes it with all that follows the marker made anew from the table. */
#include "proto/onnx/operator.h"
#include "tests/docs/page.h"

static const char marker[] = "<!-- The rest is written by `make docs`, from proto/onnx/. -->\n";

typedef const td_onnx_operator *row_at;

/* An operator's rows are adjacent, oldest first. */
static row_at next_operator(row_at first)
{
    row_at row = first;
    while (row->foreign.name && strcmp(row->foreign.name, first->foreign.name) == 0)
        row++;
    return row;
}

/* The attribute as the newest opset that has it does, or NULL. */
static const td_onnx_attr *newest_form(row_at first, const char *name)
{
    for (int opset = TD_ONNX_NEWEST_OPSET; opset >= first->since; opset--) {
        row_at row = td_onnx_operator_find(first->foreign.name, opset);
        int index = row ? td_onnx_attr_find(row, name, opset) : -1;
        if (index >= 0)
            return &row->attrs[index];
    }
    return NULL;
}

static bool is_listed_again(row_at row, row_at end, const td_onnx_attr *attr)
{
    while (++row < end)
        for (const td_onnx_attr *other = row->attrs; other && other->name; other++)
            if (other == attr)
                return true;
    return false;
}

static void write_operator(row_at first, row_at end)
{
    printf(end[-1].until ? "| %s | %d to %d |" : "| %s | %d on |", first->foreign.name,
           first->since, end[-1].until);
    int written = 0;
    for (row_at row = first; row < end; row++) {
        for (const td_onnx_attr *attr = row->attrs; attr && attr->name; attr++) {
            if (attr != newest_form(first, attr->name) || is_listed_again(row, end, attr))
                continue;
            printf("%s `%s`", written++ ? "," : "", attr->name);
            if (attr->choices)
                printf(" (%s)", attr->choices);
        }
    }
    printf(" |\n");
}

int main(void)
{
    if (!copy_head(marker))
        return 1;
    int count = 0;
    const td_onnx_family *family;
    for (size_t i = 0; (family = td_onnx_family_at(i)); i++) {
        printf("\n### %s\n\n| Operator | Opsets | Attributes |\n|---|---|---|\n", family->title);
        for (row_at row = family->rows; row->foreign.name; row = next_operator(row), count++)
            write_operator(row, next_operator(row));
    }
    printf("\nThat is %d operators, in opsets %d to %d.\n", count, TD_ONNX_OLDEST_OPSET,
           TD_ONNX_NEWEST_OPSET);
    return fflush(stdout) != 0 || ferror(stdout);
}

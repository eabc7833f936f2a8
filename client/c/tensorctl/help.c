/* Help, and the parts of the man page that come from the tables. */
#include <string.h>

#include "client/c/tensorctl/ctl.h"
#include "core/base/arith.h"

enum {
    PAGE_WIDTH = 88,
    SUMMARY_COLUMN = 16,
    HELP_COLUMN = 28
};

static const struct {
    status code;
    const char *meaning;
} statuses[] = {
#define ROW(id, number, meaning) {id, meaning},
    STATUSES(ROW)
#undef ROW
};

static void print_wrapped(const char *text)
{
    for (int column = 0, length; *text; text += length + (text[length] == ' ')) {
        length = (int)strcspn(text, " ");
        if (column)
            putchar(column + length < PAGE_WIDTH ? ' ' : '\n');
        column = column && column + length < PAGE_WIDTH ? column + 1 : 0;
        column += printf("%.*s", length, text);
    }
    putchar('\n');
}

static void print_options(option_set set)
{
    for (const option *o = options; o < options + OPTION_COUNT; o++) {
        if (!(set >> (o - options) & 1))
            continue;
        int width = o->letter ? printf("  -%c, ", o->letter) : printf("      ");
        width += printf("--%s %s", o->name, o->value ? o->value : "");
        printf("%*s %s\n", (int)td_max(HELP_COLUMN - width, 0), "", o->help);
    }
}

static void print_overview(void)
{
    puts("Usage: tensorctl COMMAND [OPERAND]... [OPTION]...\n"
         "Stores tensors in a tensord daemon, and computes values and gradients on them.\n\n"
         "  tensorctl put W '[[1,2],[3,4]]'\n"
         "  tensorctl grad 'sum((x @ W) ** 2)' x=[[1,0]] --wrt W");
    for (const command *c = commands; c < commands_end && c->summary; c++) {
        if (c->heading)
            printf("\n%s:\n", c->heading);
        printf("  %-*s%s\n", SUMMARY_COLUMN - 2, c->name, c->summary);
    }
    puts("\nOptions of every command:");
    print_options(COMMON_OPTIONS);
    puts("\n`tensorctl help COMMAND` has examples, and `man tensorctl` the exit statuses.");
}

static void print_command(const command *c)
{
    printf("Usage: tensorctl %s %s%s[OPTION]...\n", c->name, c->operands, *c->operands ? " " : "");
    if (c->summary)
        printf("%c%s.\n", c->summary[0] - 'a' + 'A', c->summary + 1);
    if (c->details) {
        putchar('\n');
        print_wrapped(c->details);
    }
    if (c->example)
        putchar('\n');
    for (const char *at = c->example; at && *at; at += *at == '\n') {
        int length = (int)strcspn(at, "\n");
        printf("  tensorctl %.*s\n", length, at);
        at += length;
    }
    if (c->accepts)
        puts("\nOptions:");
    print_options(c->accepts);
    puts("\n`tensorctl --help` has the options of every command, such as --url and --json.");
}

status show_help(invocation *in)
{
    const command *c = in->command;
    td_names words = in->operands;
    if (c && c->run == show_help && !(c = take_command(&words)) && words.count)
        return refuse_command(words);
    if (!c) {
        print_overview();
        return DONE;
    }
    print_command(c);
    size_t group = strcspn(c->name, " ") + 1;
    for (const command *other = commands; strchr(c->name, ' ') && other < commands_end; other++)
        if (other != c && strncmp(other->name, c->name, group) == 0)
            printf("See also: tensorctl %s %s\n", other->name, other->operands);
    return DONE;
}

/* ---- The man page ---- */

static void print_roff(const char *before, const char *text, const char *after)
{
    for (fputs(before, stdout); *text; text++) {
        if (*text == '\'' || *text == '-')
            fputs(*text == '-' ? "\\-" : "\\(aq", stdout);
        else if (*text == '\n')
            fputs("\ntensorctl ", stdout); /* the next example */
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void print_command_entry(const command *c)
{
    if (c->heading)
        print_roff(".SS ", c->heading, "\n");
    print_roff(".TP\n\\fB", c->name, "\\fR");
    print_roff(" \\fI", c->operands, "\\fR\n");
    putchar(c->summary[0] - 'a' + 'A');
    print_roff("", c->summary + 1, ".\n");
    if (c->details)
        print_roff("", c->details, "\n");
    const char *before = ".IP\nOptions: \\fB\\%\\-\\-";
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        if (c->accepts >> id & 1) {
            print_roff(before, options[id].name, c->accepts >> id > 1 ? "\\fR,\n" : "\\fR.\n");
            before = "\\fB\\%\\-\\-";
        }
    }
    if (c->example)
        print_roff(".IP\n.EX\ntensorctl ", c->example, "\n.EE\n");
}

status print_manual(invocation *in)
{
    (void)in;
    puts(".SH COMMANDS");
    for (const command *c = commands; c < commands_end && c->summary; c++)
        print_command_entry(c);
    puts(".SH OPTIONS\n.SS Of every command");
    for (const option *o = options; o < options + OPTION_COUNT; o++) {
        puts(o == &options[OPTION_HELP + 1] ? ".SS Of some commands\n.TP" : ".TP");
        if (o->letter)
            printf("\\fB\\-%c\\fR, ", o->letter);
        print_roff("\\fB\\-\\-", o->name, "\\fR");
        print_roff(" \\fI", o->value ? o->value : "", "\\fR\n");
        print_roff("", o->help, "\n");
    }
    puts(".SH EXIT STATUS");
    for (size_t i = 0; i < TD_COUNT_OF(statuses); i++) {
        printf(".TP\n.B %d\n", statuses[i].code);
        print_roff("", statuses[i].meaning, "\n");
    }
    return DONE;
}

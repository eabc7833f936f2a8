/* Reading the command line against the tables, and the values of its options. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "client/c/tensorctl/ctl.h"
#include "core/base/arith.h"
#include "core/base/suggest.h"

/* What people bring from other tools, and edit distance would not find. */
static const td_name_pair synonyms[] = {{"list", "ls"},
                                        {"delete", "rm"},
                                        {"del", "rm"},
                                        {"remove", "rm"},
                                        {"cat", "get"},
                                        {"show", "get"},
                                        {"print", "get"},
                                        {"download", "get"},
                                        {"upload", "put"},
                                        {"set", "put"},
                                        {"eval", "run"},
                                        {"gradient", "grad"},
                                        {"fit", "train"},
                                        {"ps", "jobs"},
                                        {"ping", "health"},
                                        {"info", "status"},
                                        {"load", "import"},
                                        {"save", "export"},
                                        {"version", "--version"},
                                        {"cancel", "jobs cancel"},
                                        {"wait", "jobs wait"},
                                        {"graphs", "graph ls"}};

option_id find_option(const char *argument)
{
    const char *name = argument + strspn(argument, "-");
    size_t length = strcspn(name, "=");
    option_id id = 0;
    for (; id < OPTION_COUNT; id++)
        if ((strncmp(name, options[id].name, length) == 0 && !options[id].name[length]) ||
            (length == 1 && *name == options[id].letter))
            break;
    return id;
}

/* -1 and -x**2 are operands. */
bool is_option(const char *argument)
{
    return argument[0] == '-' && argument[1] &&
           (argument[1] == '-' || (isalpha((unsigned char)argument[1]) && !argument[2]) ||
            find_option(argument) < OPTION_COUNT);
}

/* The second word of a command that starts with `group`, or NULL. */
static const char *within(const command *c, const char *group)
{
    size_t length = strlen(group);
    return strncmp(c->name, group, length) == 0 && c->name[length] == ' ' ? c->name + length + 1
                                                                          : NULL;
}

const command *take_command(td_names *words)
{
    for (const command *c = commands; words->count && c < commands_end; c++) {
        const char *second = within(c, words->items[0]);
        /* A group by itself is its listing. */
        if (second ? strcmp(second, words->count > 1 ? words->items[1] : "ls") != 0
                   : strcmp(c->name, words->items[0]) != 0)
            continue;
        size_t used = second && words->count > 1 ? 2 : 1;
        *words = (td_names){words->items + used, words->count - used};
        return c;
    }
    return NULL;
}

status refuse_command(td_names words)
{
    const char *word = words.items[0];
    char known[64] = "", *end = known, first[16];
    td_suggestion nearest = {.unknown = word};
    for (const command *c = commands; c < commands_end; c++) {
        if (within(c, word))
            end = stpcpy(stpcpy(end, end > known ? ", " : ""), within(c, word));
        snprintf(first, sizeof first, "%.*s", (int)strcspn(c->name, " "), c->name);
        if (c->summary)
            td_suggest(&nearest, first);
    }
    if (*known)
        return fail(USAGE, "after \"%s\" comes one of %s, not \"%s\"", word, known, words.items[1]);
    for (size_t i = 0; i < TD_COUNT_OF(synonyms); i++)
        if (strcmp(word, synonyms[i].key) == 0)
            return fail(USAGE, "there is no command \"%s\"; did you mean \"%s\"?", word,
                        synonyms[i].value);
    return fail(USAGE, "there is no command \"%s\"%s", word,
                *nearest.text ? nearest.text : "; tensorctl --help lists them");
}

/* Without its value, which may be a token. */
static status refuse_option(invocation *in, const char *argument)
{
    int length = (int)strcspn(argument, "=");
    option_set known = in->command ? in->command->accepts | COMMON_OPTIONS : COMMON_OPTIONS;
    td_suggestion nearest = {.unknown = format_text(in, "%.*s", length, argument)};
    nearest.unknown += strspn(nearest.unknown, "-");
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (known >> id & 1)
            td_suggest(&nearest, options[id].name);
    const char *name = in->command ? in->command->name : "tensorctl";
    if (*nearest.text)
        return fail(USAGE, "%s has no option %.*s; did you mean \"--%s", name, length, argument,
                    strchr(nearest.text, '"') + 1);
    return fail(USAGE, "%s has no option %.*s; add --help to see those it has", name, length,
                argument);
}

static status check_operands(const invocation *in)
{
    const command *c = in->command;
    size_t least = 0, most = 0;
    for (const char *at = c->operands; *at; at += strcspn(at, " "), at += *at == ' ', most++)
        least += *at != '[';
    least -= least && option_value(in, OPTION_GRAPH);
    if (in->operands.count < least)
        return fail(USAGE, "usage: tensorctl %s %s; add --help for more", c->name, c->operands);
    if (in->operands.count > most && !strstr(c->operands, "..."))
        return fail(USAGE, "\"%s\" is one operand too many; usage: tensorctl %s %s",
                    in->operands.items[most], c->name, c->operands);
    return DONE;
}

static status check_against_command(invocation *in, const char *unknown)
{
    bool wants_help = option_value(in, OPTION_HELP) || option_value(in, OPTION_VERSION);
    if (in->operands.count && !(in->command = take_command(&in->operands)))
        return refuse_command(in->operands);
    if (wants_help)
        return DONE;
    if (unknown)
        return refuse_option(in, unknown);
    if (!in->command)
        return DONE;
    for (size_t i = 0; i < in->given_count; i++)
        if (!((in->command->accepts | COMMON_OPTIONS) >> in->given[i].id & 1))
            return refuse_option(in, format_text(in, "--%s", options[in->given[i].id].name));
    return check_operands(in);
}

status read_arguments(invocation *in, int argc, char **argv)
{
    const char **words = TD_NEW(in->cx, &in->arena, const char *, (size_t)argc), *unknown = NULL;
    if (!words || !(in->given = TD_NEW(in->cx, &in->arena, given_option, (size_t)argc)))
        return EXHAUSTED;
    in->operands.items = words;
    bool only_operands = false;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *equals = strchr(argument, '=');
        option_id id = find_option(argument);
        if (only_operands || !is_option(argument))
            words[in->operands.count++] = argument;
        else if (strcmp(argument, "--") == 0)
            only_operands = true;
        else if (id == OPTION_COUNT)
            unknown = unknown ? unknown : argument;
        else if (!options[id].value && equals)
            return fail(USAGE, "--%s takes no value", options[id].name);
        else if (options[id].value && !equals &&
                 (i + 1 == argc || strncmp(argv[i + 1], "--", 2) == 0))
            return fail(USAGE, "--%s needs a value: %s", options[id].name, options[id].help);
        else
            in->given[in->given_count++] = (given_option){id, equals              ? equals + 1
                                                              : options[id].value ? argv[++i]
                                                                                  : "true"};
    }
    return check_against_command(in, unknown);
}

const char *option_value(const invocation *in, option_id id)
{
    for (size_t i = in->given_count; i--;)
        if (in->given[i].id == id)
            return in->given[i].value;
    return NULL;
}

status option_number(const invocation *in, option_id id, double *number)
{
    const char *text = option_value(in, id);
    char *end;
    if (!text)
        return DONE;
    *number = strtod(text, &end);
    if (end > text && !*end && *number >= 0 && *number <= 1e9)
        return DONE;
    return fail(USAGE, "--%s: \"%s\" is not a number from 0 to 1e9", options[id].name, text);
}

td_name_map option_query(invocation *in, td_name_map extra)
{
    td_name_pair *pairs = TD_NEW(in->cx, &in->arena, td_name_pair, OPTION_COUNT + extra.count);
    size_t count = 0;
    for (option_id id = 0; pairs && id < OPTION_COUNT; id++)
        if (options[id].is_query)
            pairs[count++] = (td_name_pair){options[id].name, option_value(in, id)};
    for (size_t i = 0; pairs && i < extra.count; i++)
        pairs[count++] = extra.items[i];
    return (td_name_map){pairs, count};
}

td_names option_names(invocation *in, option_id id)
{
    size_t most = 0, count = 0;
    for (size_t i = 0; i < in->given_count; i++)
        most += in->given[i].id == id ? strlen(in->given[i].value) + 1 : 0;
    const char **names = most ? TD_NEW(in->cx, &in->arena, const char *, most) : NULL;
    for (size_t i = 0; names && i < in->given_count; i++) {
        const char *at = in->given[i].id == id ? in->given[i].value : "";
        for (int length; *(at += strspn(at, ", ")); at += length) {
            length = (int)strcspn(at, ",");
            names[count++] = format_text(in, "%.*s", length, at);
        }
    }
    return (td_names){names, count};
}

status option_pairs(invocation *in, option_id id, td_name_map *pairs)
{
    td_name_pair *items = TD_NEW(in->cx, &in->arena, td_name_pair, in->given_count);
    *pairs = (td_name_map){items, 0};
    for (size_t i = 0; items && i < in->given_count; i++) {
        const char *text = in->given[i].value, *equals = strchr(text, '=');
        if (in->given[i].id != id)
            continue;
        if (!equals)
            return fail(USAGE, "--%s takes %s, not \"%s\"", options[id].name, options[id].value,
                        text);
        items[pairs->count++] =
            (td_name_pair){format_text(in, "%.*s", (int)(equals - text), text), equals + 1};
    }
    return items ? DONE : EXHAUSTED;
}

const char *format_text(invocation *in, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = TD_NEW(in->cx, &in->arena, char, size);
    if (!text)
        return "";
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

const char *take_text(invocation *in, td_buffer *buffer)
{
    const char *text = buffer->size ? format_text(in, "%.*s", (int)buffer->size, buffer->data) : "";
    td_free(buffer->data);
    return text;
}

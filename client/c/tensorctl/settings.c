/* Options as JSON. Their values are for the daemon to judge, which has the better messages. */
#include "client/c/tensorctl/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arith.h"
#include "proto/json/read.h"
#include "proto/json/write.h"
#include "proto/text/number.h"

typedef struct keyed_option {
    const char *key;
    option_id id;
} keyed_option;

/* Lists as Python takes them, and as NumPy prints them: [1., .5], [[1 2] [3 4]], [True, nan]. */
static const char *json_of_list(invocation *in, const char *at)
{
    td_buffer json = {.cx = in->cx};
    bool after_value = false;
    for (size_t length; *(at += strspn(at, " \t\r\n")); at += length) {
        bool is_mark = strchr("[],", *at);
        length = is_mark ? 1 : strcspn(at, "[], \t\r\n");
        char word[64] = "";
        if (!is_mark && length < sizeof word)
            memcpy(word, at, length);
        const char *number = json_of_word(in, word);
        if (after_value && *at != ']' && *at != ',')
            td_buffer_text(&json, ",");
        td_buffer_add(&json, number ? number : at, number ? strlen(number) : length);
        after_value = !is_mark || *at == ']';
    }
    return take_text(in, &json);
}

const char *json_of_word(invocation *in, const char *word)
{
    static const td_name_pair constants[] = {
        {"true", "true"},   {"True", "true"},    {"false", "false"},
        {"False", "false"}, {"null", "null"},    {"None", "null"},
        {"nan", "NaN"},     {"inf", "Infinity"}, {"-inf", "-Infinity"}};
    for (size_t i = 0; i < TD_COUNT_OF(constants); i++)
        if (strcmp(word, constants[i].key) == 0)
            return constants[i].value;
    if (*word == '[' && !strchr(word, '"'))
        return json_of_list(in, word);
    const char *end = word + strlen(word);
    if (*word && (strchr("[{\"", *word) || td_number_skip(word, end) == end))
        return word;
    char *after;
    double number = strtod(word, &after); /* .5, 1. and +1 */
    bool decimal = *word && after == end && !word[strspn(word, "0123456789+-.eE")];
    return decimal && isfinite(number) ? format_text(in, "%.17g", number) : NULL;
}

static status parse(invocation *in, const char *what, const char *text, td_json *value)
{
    if (td_json_parse(in->cx, &in->arena, td_text_of(text, strlen(text)), value) &&
        td_json_check(*value))
        return DONE;
    status outcome = fail(USAGE, "%s: %s", what, in->cx->error.message);
    td_ctx_clear(in->cx);
    return outcome;
}

status put_word(invocation *in, td_buffer *out, td_name_pair member)
{
    const char *json = json_of_word(in, member.value);
    td_json value;
    status outcome = json ? parse(in, member.key, json, &value) : DONE;
    td_put_key(out, member.key);
    if (!json)
        td_put_text(out, member.value);
    else if (!outcome)
        td_put_json(out, value);
    return outcome;
}

static status put_options(invocation *in, td_buffer *out, const keyed_option *list, size_t count)
{
    status outcome = DONE;
    for (const keyed_option *o = list; o < list + count && !outcome; o++)
        if (option_value(in, o->id))
            outcome = put_word(in, out, (td_name_pair){o->key, option_value(in, o->id)});
    return outcome;
}

static void put_names(invocation *in, td_buffer *out, const char *key, option_id id)
{
    if (option_value(in, id)) {
        td_put_key(out, key);
        td_put_names(out, option_names(in, id));
    }
}

static status put_pairs(invocation *in, td_buffer *out, option_id id)
{
    td_name_map pairs;
    status outcome = option_pairs(in, id, &pairs);
    if (outcome || !pairs.count)
        return outcome;
    td_put_key(out, options[id].name);
    td_put_open(out, '{');
    for (size_t i = 0; i < pairs.count; i++) {
        td_put_key(out, pairs.items[i].key);
        td_put_text(out, pairs.items[i].value);
    }
    td_put_close(out, '}');
    return DONE;
}

/* Of a definition as `graph get --json` prints it, with what the options do not replace. */
static status put_members(invocation *in, td_buffer *out, const char *text)
{
    td_json root;
    status outcome = parse(in, in->program_file ? in->program_file : "the definition", text, &root);
    in->program = in->program_file = NULL;
    if (outcome)
        return outcome;
    for (td_member m = {.of = root}; td_json_next(&m);) {
        if (strcmp(m.key, "name") == 0 || strcmp(m.key, "version") == 0 ||
            strcmp(m.key, "free") == 0 ||
            (strcmp(m.key, "outputs") == 0 && option_value(in, OPTION_OUTPUTS)) ||
            (strcmp(m.key, "bind") == 0 && option_value(in, OPTION_BIND)))
            continue;
        if (strcmp(m.key, "program") == 0 && m.value.kind == TD_JSON_STRING)
            td_json_text(m.value, &in->program);
        td_put_key(out, m.key);
        td_put_json(out, m.value);
    }
    return DONE;
}

status put_definition(invocation *in, td_buffer *out, const input *file)
{
    status outcome = file ? decode_program(in, file) : DONE;
    if (file && !outcome && in->program[strspn(in->program, " \t\r\n")] == '{') {
        outcome = put_members(in, out, in->program);
    } else if (file && !outcome) {
        td_put_key(out, "program");
        td_put_text(out, in->program);
    }
    put_names(in, out, "outputs", OPTION_OUTPUTS);
    return outcome ? outcome : put_pairs(in, out, OPTION_BIND);
}

static status put_optimizer(invocation *in, td_buffer *out)
{
    const char *name = option_value(in, OPTION_OPTIMIZER);
    td_name_map others;
    status outcome = option_pairs(in, OPTION_SET, &others);
    td_put_key(out, "optimizer");
    td_put_open(out, '{');
    td_put_key(out, "name");
    td_put_text(out, name ? name : "adam");
    outcome = outcome ? outcome : put_options(in, out, &(keyed_option){"lr", OPTION_LR}, 1);
    for (size_t i = 0; i < others.count && !outcome; i++)
        outcome = put_word(in, out, others.items[i]);
    td_put_close(out, '}');
    return outcome;
}

static status put_batch(invocation *in, td_buffer *out)
{
    static const keyed_option keys[] = {{"size", OPTION_BATCH}, {"shuffle", OPTION_SHUFFLE}};
    bool size = option_value(in, OPTION_BATCH), over = option_value(in, OPTION_OVER);
    if (!size && !over && !option_value(in, OPTION_SHUFFLE))
        return DONE;
    if (!size || !over)
        return fail(USAGE, "batches need both --batch SIZE and --over NAMES, such as --over x,y");
    td_put_key(out, "batch");
    td_put_open(out, '{');
    put_names(in, out, "over", OPTION_OVER);
    status outcome = put_options(in, out, keys, TD_COUNT_OF(keys));
    td_put_close(out, '}');
    return outcome;
}

status put_settings(invocation *in, td_buffer *out)
{
    static const keyed_option keys[] = {{"seed", OPTION_SEED},
                                        {"training", OPTION_TRAINING},
                                        {"profile", OPTION_PROFILE},
                                        {"steps", OPTION_STEPS},
                                        {"epochs", OPTION_EPOCHS},
                                        {"commit_every", OPTION_COMMIT_EVERY},
                                        {"distributed", OPTION_DISTRIBUTED}};
    double seconds = 0;
    status outcome = option_number(in, OPTION_TIMEOUT, &seconds);
    if (seconds > 0) {
        td_put_key(out, "timeout_ms");
        td_put_real(out, seconds * 1000);
    }
    if (option_value(in, OPTION_STATE)) {
        td_put_key(out, "state");
        td_put_text(out, option_value(in, OPTION_STATE));
    }
    outcome = outcome ? outcome : put_options(in, out, keys, TD_COUNT_OF(keys));
    if (!(in->command->accepts & O(OPTIMIZER)))
        return outcome;
    outcome = outcome ? outcome : put_optimizer(in, out);
    outcome = outcome ? outcome : put_batch(in, out);
    return outcome ? outcome : put_pairs(in, out, OPTION_UPDATE);
}

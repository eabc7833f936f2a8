/* Completion. Each shell's script only asks `tensorctl _complete -- WORD...`, whose last word is
 * the unfinished one. That prints a candidate on each line, with any description after a tab. With
 * none the shell offers files. */
#include <string.h>

#include "client/c/tensorctl/replies.h"
#include "core/base/arith.h"

enum {
    MOST_NAMES = 1000
};

static const td_name_pair scripts[] = {
    {"bash", "_tensorctl() {\n"
             "    local words word before=${COMP_LINE:0:COMP_POINT}\n"
             "    read -ra words <<<\"$before\"\n"
             "    [[ $before == *' ' ]] && words+=('')\n"
             "    COMPREPLY=()\n"
             "    while IFS=$'\\t' read -r word _; do\n"
             "        printf -v word %q \"$word\"\n"
             "        COMPREPLY+=(\"$word\")\n"
             "    done < <(command \"$1\" _complete -- \"${words[@]:1}\" 2>/dev/null)\n"
             "}\n"
             "complete -o default -F _tensorctl tensorctl\n"},
    {"zsh", "#compdef tensorctl\n"
            "_tensorctl() {\n"
            "    local -a found\n"
            "    found=(${(f)\"$(command ${(Q)words[1]} _complete -- \"${(@Q)words[2,CURRENT]}\" "
            "2>/dev/null)\"})\n"
            "    found=(\"${(@)${(@)${(@)found//\\\\/\\\\\\\\}//:/\\\\:}/$'\\t'/:}\")\n"
            "    _describe tensorctl found || _files\n"
            "}\n"
            "if [[ $funcstack[1] == _tensorctl ]]; then _tensorctl; else compdef _tensorctl "
            "tensorctl; fi\n"},
    {"fish", "function __tensorctl_candidates\n"
             "    set -l words (commandline -opc)\n"
             "    set -l last (commandline -ct)\n"
             "    set -l found (command $words[1] _complete -- $words[2..] \"$last\" 2>/dev/null)\n"
             "    string join \\n -- $found\n"
             "    set -q found[1]; or __fish_complete_path \"$last\"\n"
             "end\n"
             "complete -c tensorctl -f -a '(__tensorctl_candidates)'\n"},
};

status print_completion(invocation *in)
{
    for (size_t i = 0; i < TD_COUNT_OF(scripts); i++) {
        if (strcmp(in->operands.items[0], scripts[i].key) == 0) {
            fputs(scripts[i].value, stdout);
            return DONE;
        }
    }
    return fail(USAGE, "\"%s\" is not bash, zsh or fish", in->operands.items[0]);
}

typedef struct completer {
    invocation *in;
    const char *start;
    size_t offered;
} completer;

static void offer(completer *c, const char *candidate, const char *description)
{
    if (strncmp(candidate, c->start, strlen(c->start)) != 0)
        return;
    c->offered++;
    show(stdout, candidate);
    fputs(*description ? "\t" : "", stdout);
    show(stdout, description);
    putchar('\n');
}

static void offer_words(completer *c, const char *words)
{
    for (int length; *words; words += length + (words[length] == ' ')) {
        length = (int)strcspn(words, " ");
        offer(c, format_text(c->in, "%.*s", length, words), "");
    }
}

/* The first words of commands, or the second words within a group. */
static void offer_commands(completer *c, const char *group)
{
    for (const command *known = commands; known < commands_end && known->summary; known++) {
        const char *space = strchr(known->name, ' ');
        const char *first = format_text(c->in, "%.*s", (int)strcspn(known->name, " "), known->name);
        if (group && space && strcmp(group, first) == 0)
            offer(c, space + 1, known->summary);
        else if (!group && (!space || known->heading))
            offer(c, first, space ? known->heading : known->summary);
    }
}

static bool offer_name(void *arg, const char *name, const char *json)
{
    (void)json;
    completer *c = arg;
    offer(c, name, "");
    return c->offered < MOST_NAMES;
}

static void offer_entries(completer *c, const char *list, const char *key, const char *description)
{
    const char *path = format_text(c->in, "/v1/%s", list);
    tdc_reply *reply = tdc_send(c->in->client, &(tdc_request){.path = path});
    td_json_list entries = items_at(json_of_reply(c->in, reply), list);
    for (size_t i = 0; i < entries.count; i++)
        offer(c, text_at(c->in, entries.items[i], key),
              text_at(c->in, entries.items[i], description));
    tdc_reply_free(reply);
}

static void offer_subject(completer *c, subject what)
{
    if (what == A_SHELL)
        offer_words(c, "bash zsh fish");
    if (what < A_TENSOR || what > A_JOB || open_client(c->in))
        return;
    if (what == A_TENSOR)
        tdc_list(c->in->client, c->start, offer_name, c);
    else if (what == A_GRAPH)
        tdc_list_graphs(c->in->client, c->start, offer_name, c);
    else if (what == AN_OP)
        offer_entries(c, "ops", "name", "doc");
    else
        offer_entries(c, "jobs", "id", "state");
}

/* Makes the finished words the invocation's own, so that --url and --workspace count. Returns the
 * option that awaits its value, or OPTION_COUNT. */
static option_id adopt_words(invocation *in, td_names words, const char **operands)
{
    in->operands = (td_names){operands, 0};
    in->given_count = 0;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *equals = strchr(word, '=');
        option_id id = find_option(word);
        if (!is_option(word))
            operands[in->operands.count++] = word;
        else if (id < OPTION_COUNT && options[id].value && !equals && i + 1 == words.count)
            return id;
        else if (id < OPTION_COUNT && options[id].value)
            in->given[in->given_count++] =
                (given_option){id, equals ? equals + 1 : words.items[++i]};
    }
    return OPTION_COUNT;
}

status complete_words(invocation *in)
{
    td_names words = in->operands;
    const char **operands = TD_NEW(in->cx, &in->arena, const char *, words.count);
    if (!operands)
        return EXHAUSTED;
    completer c = {in, .start = words.count ? words.items[--words.count] : ""};
    option_id pending = adopt_words(in, words, operands);
    td_names rest = in->operands;
    const command *chosen = take_command(&rest);
    bool in_group = in->operands.count == 1 && chosen && strchr(chosen->name, ' ');
    if (pending < OPTION_COUNT) {
        offer_words(&c, options[pending].choices ? options[pending].choices : "");
        offer_subject(&c, pending == OPTION_GRAPH ? A_GRAPH
                          : pending == OPTION_WRT ? A_TENSOR
                                                  : ANY_FILE);
    } else if (*c.start == '-') {
        for (option_id id = 0; id < OPTION_COUNT; id++)
            if ((COMMON_OPTIONS | (chosen ? chosen->accepts : 0)) >> id & 1)
                offer(&c, format_text(in, "--%s", options[id].name), options[id].help);
    } else if (!in->operands.count || in_group) {
        offer_commands(&c, in_group ? operands[0] : NULL);
    } else if (chosen && chosen->first == A_COMMAND) {
        offer_commands(&c, rest.count ? rest.items[0] : NULL);
    } else if (chosen) {
        offer_subject(&c, rest.count ? chosen->rest : chosen->first);
    }
    return DONE;
}

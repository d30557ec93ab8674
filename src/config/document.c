/* The tree is built from libyaml's events, because its own loader bounds nothing and takes quadratic
 * time over anchors. */
#include "config/document.h"

#include "config/spelling.h"

#include <search.h>
#include <yaml.h>

#define NO_BREAK_SPACE "\u00A0"
#define NO_BREAK_SPACE_CAUSE "this line has a no-break space: type a plain space in its place"

struct extent {
    size_t nodes, bytes;
};

struct anchor {
    const char *name;
    struct node *node;
    struct extent extent;
};

struct reader {
    struct slice yaml;
    struct arena *arena;
    struct report *report;
    yaml_parser_t parser;
    yaml_event_t event;
    void *anchors;        /* a search tree of struct anchor */
    struct extent extent; /* of everything read so far */
};

static struct node *read_node(struct reader *reader, unsigned depth);

static void open_parser(yaml_parser_t *parser, struct slice yaml)
{
    int ready = yaml_parser_initialize(parser);
    INVARIANT(ready);
    yaml_parser_set_input_string(parser, (const unsigned char *)yaml.data, yaml.length);
}

static uint32_t line_of(yaml_mark_t mark)
{
    return (uint32_t)mark.line + 1;
}

static struct slice text_of_line(struct slice yaml, uint32_t line)
{
    for (;; line--) {
        const char *end = memchr(yaml.data, '\n', yaml.length);
        if (!end || line == 1)
            return end ? slice_between(yaml.data, end) : yaml;
        yaml = slice_between(end + 1, slice_end(yaml));
    }
}

static bool holds(struct slice text, const char *part)
{
    return memmem(text.data, text.length, part, strlen(part)) != NULL;
}

/* libyaml says what it expected. This says what people usually did. */
static const char *likely_cause(struct slice line)
{
    if (holds(line, "\t"))
        return "this line has a tab, and YAML is indented with spaces only";
    if (holds(line, "]:"))
        return "put quotes around an address in brackets, as in \"[::1]:11211\"";
    if (holds(line, NO_BREAK_SPACE))
        return NO_BREAK_SPACE_CAUSE;
    if (holds(line, "```"))
        return "remove the Markdown fence";
    return "check the indentation, colons and quotes here and just above";
}

static void report_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    INVARIANT(parser->error != YAML_MEMORY_ERROR);
    if (parser->error == YAML_READER_ERROR) {
        uint32_t line = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->yaml.length); i++)
            line += reader->yaml.data[i] == '\n';
        report_error(reader->report, line, "%s: save the file as UTF-8 text", parser->problem);
        return;
    }
    /* The scanner notices an open quote or a missing colon late, but knows where the token began. */
    bool from_start =
        parser->error == YAML_SCANNER_ERROR && parser->context && !strstr(parser->problem, "tab");
    uint32_t line = line_of(from_start ? parser->context_mark : parser->problem_mark);
    report_error(reader->report, line, "not valid YAML (%s): %s", parser->problem,
                 likely_cause(text_of_line(reader->yaml, line)));
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    report_syntax(reader);
    return false;
}

static bool refuse(struct reader *reader, const char *cause)
{
    report_error(reader->report, line_of(reader->event.start_mark), "%s", cause);
    return false;
}

static bool grow(struct reader *reader, struct extent extent)
{
    reader->extent.nodes += extent.nodes;
    reader->extent.bytes += extent.bytes;
    if (reader->extent.nodes <= DOCUMENT_NODES_MAX && reader->extent.bytes <= DOCUMENT_BYTES_MAX)
        return true;
    report_error(reader->report, line_of(reader->event.start_mark),
                 "the config is too large: with aliases expanded, it may hold %d values and %d MiB",
                 DOCUMENT_NODES_MAX, DOCUMENT_BYTES_MAX >> 20);
    return false;
}

static int compare_anchors(const void *a, const void *b)
{
    return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

/* An anchor is known only once its node is complete, so no node can hold itself. */
static void define_anchor(struct reader *reader, const char *name, struct node *node, struct extent before)
{
    struct anchor *anchor = arena_zeroed(reader->arena, 1, sizeof *anchor);
    struct extent extent = {reader->extent.nodes - before.nodes, reader->extent.bytes - before.bytes};
    *anchor = (struct anchor){name, node, extent};
    struct anchor **slot = tsearch(anchor, &reader->anchors, compare_anchors);
    INVARIANT(slot);
    *slot = anchor;
    node->anchored = true;
}

static bool read_alias(struct reader *reader, struct node *node)
{
    struct anchor wanted = {.name = (const char *)reader->event.data.alias.anchor};
    struct anchor **found = tfind(&wanted, &reader->anchors, compare_anchors);
    if (!found) {
        report_error(reader->report, node->line, "no anchor " QUOTED " is defined above this alias",
                     wanted.name);
        return false;
    }
    (*found)->node->aliased = true;
    *node = *(*found)->node;
    node->anchored = false;
    return grow(reader, (*found)->extent);
}

static bool read_scalar(struct reader *reader, struct node *node)
{
    const yaml_event_t *event = &reader->event;
    struct slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (memchr(text.data, '\0', text.length))
        return refuse(reader, "a value may not hold a NUL");
    if (plain && (text.length == 0 || slice_equals(text, SLICE("~"))))
        return grow(reader, (struct extent){1, 0});
    /* Text pasted from a web page brings these, and YAML would make them part of a name. */
    if (plain && holds(text, NO_BREAK_SPACE))
        return refuse(reader, NO_BREAK_SPACE_CAUSE);
    if (plain && (slice_starts_with(text, SLICE("\u201C")) || slice_starts_with(text, SLICE("\u2018"))))
        return refuse(reader, "this line has curly quotes: type straight ones in their place");
    /* YAML would join the lines, and so read a server that lacks its dash as the name of the one above. */
    if (plain && event->start_mark.line != event->end_mark.line)
        return refuse(reader, "this value runs on into the next line: check the indentation, and put a "
                              "space after each ':' and \"- \" before each server");
    node->kind = NODE_TEXT;
    node->text = arena_copy(reader->arena, text);
    node->spells_null = plain && strcasecmp(node->text, "null") == 0;
    return grow(reader, (struct extent){1, text.length});
}

static void append_entries(struct buffer *buffer, const struct node_entry *entries, size_t count)
{
    if (count > 0)
        buffer_append(buffer, (struct slice){(const char *)entries, count * sizeof *entries});
}

static bool merge(struct reader *reader, const struct node_entry *entry, struct buffer *merged)
{
    bool list = entry->value->kind == NODE_LIST;
    for (uint32_t i = 0; i < (list ? entry->value->count : 1); i++) {
        const struct node *source = list ? entry->value->entries[i].value : entry->value;
        if (source->kind != NODE_MAPPING) {
            report_error(reader->report, entry->line,
                         "\"<<\" takes an alias of a mapping, or a list of them");
            return false;
        }
        append_entries(merged, source->entries, source->count);
    }
    return true;
}

static bool read_entry(struct reader *reader, struct node_entry *entry, unsigned depth)
{
    entry->line = line_of(reader->event.start_mark);
    if (entry->owner->kind == NODE_MAPPING) {
        const struct node *key = read_node(reader, depth);
        if (!key)
            return false;
        if (key->kind != NODE_TEXT) {
            report_error(reader->report, entry->line, "expected a name before ':'; %s",
                         likely_cause(text_of_line(reader->yaml, entry->line)));
            return false;
        }
        entry->key = key->text;
        if (!advance(reader))
            return false;
    }
    entry->value = read_node(reader, depth);
    return entry->value != NULL;
}

static bool read_collection(struct reader *reader, struct node *node, unsigned depth)
{
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAPPING : NODE_LIST;
    if (depth > DOCUMENT_DEPTH_MAX) {
        report_error(reader->report, node->line, "nested more than %d levels deep", DOCUMENT_DEPTH_MAX);
        return false;
    }
    struct buffer own = {0}, merged = {0};
    bool read = grow(reader, (struct extent){1, 0}) && advance(reader);
    while (read && reader->event.type != YAML_MAPPING_END_EVENT &&
           reader->event.type != YAML_SEQUENCE_END_EVENT) {
        struct node_entry entry = {.owner = node};
        read = read_entry(reader, &entry, depth + 1) && advance(reader);
        if (read && entry.key && strcmp(entry.key, "<<") == 0)
            read = merge(reader, &entry, &merged);
        else
            append_entries(&own, &entry, 1);
    }
    buffer_append(&own, buffer_bytes(&merged));
    node->entries = arena_copy(reader->arena, buffer_bytes(&own));
    node->count = (uint32_t)(buffer_length(&own) / sizeof *node->entries);
    buffer_free(&own);
    buffer_free(&merged);
    return read;
}

/* Reads the node that the current event starts, and stops on its last event. */
static struct node *read_node(struct reader *reader, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    struct node *node = arena_zeroed(reader->arena, 1, sizeof *node);
    *node = (struct node){.line = line_of(event->start_mark), .text = ""};
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, node) ? node : NULL;

    bool scalar = event->type == YAML_SCALAR_EVENT, mapping = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *written = scalar    ? event->data.scalar.anchor
                                 : mapping ? event->data.mapping_start.anchor
                                           : event->data.sequence_start.anchor;
    const char *anchor = written ? arena_copy(reader->arena, slice_of((const char *)written)) : NULL;
    struct extent before = reader->extent;
    if (!(scalar ? read_scalar(reader, node) : read_collection(reader, node, depth)))
        return NULL;
    if (anchor)
        define_anchor(reader, anchor, node, before);
    return node;
}

/* Stray "---" lines make empty documents, which do no harm. */
static const struct node *read_stream(struct reader *reader)
{
    static const struct node nothing = {.text = ""};
    const struct node *root = &nothing;
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        uint32_t line = line_of(reader->event.start_mark);
        const struct node *node = advance(reader) ? read_node(reader, 1) : NULL;
        if (!node)
            return NULL;
        if (node->kind != NODE_EMPTY && root->kind != NODE_EMPTY) {
            report_error(reader->report, line, "a second YAML document starts here: remove the \"---\"");
            return NULL;
        }
        if (node->kind != NODE_EMPTY)
            root = node;
    }
    return NULL;
}

/* libyaml takes quadratic time over %TAG directives before it yields any event, and a config has no use
 * for them. The scan stops early wherever reading the events is sure to fail. */
static uint32_t line_of_tag_directive(struct slice yaml)
{
    yaml_parser_t parser;
    yaml_token_t token;
    uint32_t line = 0;
    open_parser(&parser, yaml);
    for (bool more = true; more && yaml_parser_scan(&parser, &token); yaml_token_delete(&token)) {
        if (token.type == YAML_TAG_DIRECTIVE_TOKEN)
            line = line_of(token.start_mark);
        more = !line && token.type != YAML_STREAM_END_TOKEN && parser.flow_level <= DOCUMENT_DEPTH_MAX;
    }
    yaml_parser_delete(&parser);
    return line;
}

static void leave_to_arena(void *anchor)
{
    (void)anchor;
}

const struct node *document_parse(struct slice yaml, struct arena *arena, struct report *report)
{
    if (yaml.length > DOCUMENT_BYTES_MAX) {
        report_error(report, 0, "the file is larger than %d MiB", DOCUMENT_BYTES_MAX >> 20);
        return NULL;
    }
    uint32_t directive = line_of_tag_directive(yaml);
    if (directive > 0) {
        report_error(report, directive, "a config may not have %%TAG directives");
        return NULL;
    }
    struct reader reader = {.yaml = yaml, .arena = arena, .report = report};
    open_parser(&reader.parser, yaml);
    const struct node *root = read_stream(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    tdestroy(reader.anchors, leave_to_arena);
    return root;
}

const struct node_entry *document_find(const struct node *mapping, const char *name)
{
    for (uint32_t i = 0; mapping->kind == NODE_MAPPING && i < mapping->count; i++)
        if (spelling_matches(mapping->entries[i].key, name))
            return &mapping->entries[i];
    return NULL;
}

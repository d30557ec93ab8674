#include "ctl/expander.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "ctl/builtins.h"
#include "ctl/jsonc.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

/* Work is counted in values that are visited. One that is made counts for more, which bounds memory too. */
enum { DEPTH_MAX = 250, WORK_MAX = 16 << 20, WORK_TO_MAKE = 16, BYTES_PER_WORK = 8 };

json_t *expander_fail(struct expander *expander, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    if (!expander->failure)
        INVARIANT(vasprintf(&expander->failure, format, values) >= 0);
    va_end(values);
    return NULL;
}

static bool spend(struct expander *expander, size_t work)
{
    expander->work += work;
    if (expander->work > WORK_MAX)
        expander_fail(expander, "the config is too large once its macros are expanded");
    return !expander->failure;
}

json_t *expander_keep(struct expander *expander, json_t *value)
{
    if (!value)
        return expander_fail(expander, "a macro made text that is not UTF-8");
    json_array_append_new(expander->owned, value);
    return spend(expander, WORK_TO_MAKE + json_string_length(value) / BYTES_PER_WORK) ? value : NULL;
}

static bool descend(struct expander *expander)
{
    if (++expander->depth > DEPTH_MAX)
        expander_fail(expander, "values or macros are nested more than %d deep: is there a cycle?",
                      DEPTH_MAX);
    return spend(expander, 1);
}

/* A value that is used again is shared, but counts as a copy, since all that reads it will see one. */
static json_t *reuse(struct expander *expander, json_t *value)
{
    if (value == expander->unordered)
        expander_note_unordered(expander, NULL);
    if (descend(expander) && spend(expander, json_string_length(value) / BYTES_PER_WORK)) {
        const char *key;
        json_t *part;
        size_t i;
        json_array_foreach (value, i, part)
            reuse(expander, part);
        json_object_foreach (value, key, part)
            if (spend(expander, strlen(key) / BYTES_PER_WORK))
                reuse(expander, part);
    }
    expander->depth--;
    return expander->failure ? NULL : value;
}

json_t *expander_note_unordered(struct expander *expander, json_t *list)
{
    if (expander->unordered)
        return expander_fail(expander, "a macro makes a list from an object's members, in an order that only "
                                       "mcrouter knows: pass that list straight to @sort");
    expander->unordered = json_array_size(list) > 1 ? list : NULL;
    return list;
}

/* Expands `name` of `raw` at its first use. */
static json_t *force(struct expander *expander, const char *name, json_t *raw, json_t *done,
                     const struct scope *scope)
{
    json_t *value = json_object_get(done, name);
    if (!value && (value = json_object_get(raw, name)) && (value = expander_expand(expander, value, scope)))
        json_object_set(done, name, value);
    return value;
}

json_t *expander_look_up(struct expander *expander, const char *name, const struct scope *scope)
{
    static const char *const of_the_process[] = {"hostid",      "router-name",      "service-name",
                                                 "num-proxies", "router-info-name", "service-router-capable"};
    json_t *value = NULL;
    for (; scope && !value && spend(expander, 1); scope = scope->outer)
        value = force(expander, name, scope->unexpanded, scope->values, scope);
    if (!value)
        value = force(expander, name, expander->constants, expander->expanded_constants, NULL);
    for (size_t i = 0; !value && i < COUNT_OF(of_the_process); i++)
        if (strcmp(name, of_the_process[i]) == 0 || slice_starts_with(slice_of(name), SLICE("mcr_opts-")))
            expander_fail(expander, "%%%s%% is known only to the running mcrouter", name);
    return value ? reuse(expander, value) : NULL;
}

/* Moves `rest` past the next '%' that has no backslash before it. Returns false if there is none. */
static bool unescape_to_percent(struct slice *rest, struct buffer *out)
{
    while (rest->length > 0) {
        char next = rest->data[0];
        *rest = slice_skip(*rest, 1);
        if (next == '%')
            return true;
        if (next != '\\') {
            buffer_append(out, (struct slice){&next, 1});
        } else if (rest->length > 0) {
            buffer_append(out, (struct slice){rest->data, 1});
            *rest = slice_skip(*rest, 1);
        }
    }
    return false;
}

static json_t *take_parameter(struct expander *expander, struct slice *rest, const struct scope *scope)
{
    struct buffer name = {0};
    bool is_closed = unescape_to_percent(rest, &name);
    buffer_append(&name, (struct slice){"", 1});
    json_t *value = is_closed ? expander_look_up(expander, name.memory, scope)
                              : expander_fail(expander, "%%%.100s has no closing percent sign", name.memory);
    if (!value)
        expander_fail(expander, "%%%.100s%% is not defined. Give mcrouter's own --config-params",
                      name.memory);
    buffer_free(&name);
    return value;
}

static json_t *substitute(struct expander *expander, struct slice rest, const struct scope *scope)
{
    struct buffer text = {0};
    json_t *whole = NULL;
    while (!expander->failure && unescape_to_percent(&rest, &text)) {
        json_t *value = take_parameter(expander, &rest, scope);
        if (buffer_length(&text) == 0 && rest.length == 0)
            whole = value;
        else if (json_is_string(value))
            buffer_append(&text, slice_of(json_string_value(value)));
        else
            expander_fail(expander, "a parameter within a string must be a string itself");
    }
    if (!whole)
        whole = expander_keep(expander, json_stringn(buffer_bytes(&text).data, buffer_length(&text)));
    buffer_free(&text);
    return whole;
}

static bool is_escaped(struct slice text, size_t place)
{
    size_t backslashes = 0;
    while (backslashes < place && text.data[place - backslashes - 1] == '\\')
        backslashes++;
    return backslashes % 2 == 1;
}

static struct slice trim(struct slice text)
{
    while (text.length > 0 && isspace((unsigned char)text.data[0]))
        text = slice_skip(text, 1);
    while (text.length > 0 && isspace((unsigned char)slice_end(text)[-1]) &&
           !is_escaped(text, text.length - 1))
        text.length--;
    return text;
}

/* "a, @b(c, d)" has two. */
static json_t *split_arguments(struct expander *expander, struct slice text)
{
    json_t *list = expander_keep(expander, json_array());
    size_t start = 0, open = 0;
    for (size_t at = 0; at <= text.length && !expander->failure; at++) {
        if (at == text.length || (text.data[at] == ',' && open == 0)) {
            struct slice argument = trim((struct slice){text.data + start, at - start});
            json_array_append(list, expander_keep(expander, json_stringn(argument.data, argument.length)));
            start = at + 1;
        } else if (text.data[at] == '\\' && at + 1 < text.length) {
            at++;
        } else if (text.data[at] == '(') {
            open++;
        } else if (text.data[at] == ')' && open > 0) {
            open--;
        }
    }
    return open > 0 ? expander_fail(expander, "the brackets of a macro call do not match") : list;
}

/* `given` is a list for "@name(a, b)", and the calling object for {"type": "name"}. */
static json_t *call_defined(struct expander *expander, const char *name, json_t *given,
                            const struct scope *scope)
{
    json_t *macro = json_object_get(expander->macros, name), *parameters = json_object_get(macro, "params"),
           *each;
    struct scope inner = {.values = expander_keep(expander, json_object())};
    size_t i;
    if (json_array_size(given) > json_array_size(parameters))
        return expander_fail(expander, "the macro %s is given too many arguments", name);
    json_array_foreach (parameters, i, each) {
        const char *parameter =
            json_string_value(json_is_object(each) ? json_object_get(each, "name") : each);
        if (!parameter || !spend(expander, WORK_TO_MAKE + strlen(parameter) / BYTES_PER_WORK))
            return expander_fail(expander, "a parameter of the macro %s has no name", name);
        json_t *argument =
            json_is_array(given) ? json_array_get(given, i) : json_object_get(given, parameter);
        json_t *fallback = json_object_get(each, "default");
        if (argument)
            json_object_set(inner.values, parameter, expander_expand(expander, argument, scope));
        else if (fallback && !json_is_null(fallback))
            json_object_set(inner.values, parameter, fallback);
        else if (!fallback && !json_is_true(json_object_get(each, "optional")))
            return expander_fail(expander, "the macro %s needs its parameter %s", name, parameter);
    }
    return expander_expand(expander, json_object_get(macro, "result"), &inner);
}

static json_t *expand_string(struct expander *expander, json_t *string, const struct scope *scope)
{
    struct slice text = slice_of(json_string_value(string));
    if (!spend(expander, text.length / BYTES_PER_WORK) || !slice_starts_with(text, SLICE("@")))
        return strpbrk(text.data, "%\\") ? substitute(expander, text, scope) : string;
    const char *open = strchr(text.data, '(');
    if (open && slice_end(text)[-1] != ')')
        return expander_fail(expander, "the call %.100s has no closing bracket", text.data);
    const char *name = json_string_value(
        substitute(expander, slice_between(text.data + 1, open ? open : slice_end(text)), scope));
    json_t *given = open ? split_arguments(expander, slice_between(open + 1, slice_end(text) - 1))
                         : expander_keep(expander, json_array());
    if (name && given && json_object_get(expander->macros, name))
        return call_defined(expander, name, given, scope);
    if (name && given && builtins_find(name))
        return builtins_call(builtins_find(name), expander, given, scope);
    return expander_fail(expander, "there is no macro for %.100s", text.data);
}

static json_t *expand_members(struct expander *expander, json_t *object, const struct scope *scope)
{
    json_t *result = expander_keep(expander, json_object()), *member;
    const char *key;
    json_object_foreach (object, key, member) {
        if (strcmp(key, "vars") == 0)
            continue;
        const char *name =
            json_string_value(expander_expand(expander, expander_keep(expander, json_string(key)), scope));
        if (!name)
            return expander_fail(expander, "the name %.100s does not expand to a string", key);
        if (json_object_get(result, name))
            return expander_fail(expander, "two members of an object expand to the name %.100s", name);
        json_object_set(result, name, expander_expand(expander, member, scope));
    }
    return result;
}

static json_t *expand_object(struct expander *expander, json_t *object, const struct scope *scope)
{
    struct scope inner = {.unexpanded = json_object_get(object, "vars"), .outer = scope};
    if (inner.unexpanded && !json_is_object(inner.unexpanded))
        return expander_fail(expander, "vars must be an object");
    if (inner.unexpanded) {
        const char *name;
        json_t *variable;
        inner.values = expander_keep(expander, json_object());
        scope = &inner;
        json_object_foreach (inner.unexpanded, name, variable)
            force(expander, name, inner.unexpanded, inner.values, scope);
    }
    json_t *raw_type = json_object_get(object, "type");
    const char *type = raw_type ? json_string_value(expander_expand(expander, raw_type, scope)) : NULL;
    if (type && (strcmp(type, "macroDef") == 0 || strcmp(type, "constDef") == 0))
        return reuse(expander, object);
    if (type && json_object_get(expander->macros, type))
        return call_defined(expander, type, object, scope);
    if (type && builtins_find(type))
        return builtins_call(builtins_find(type), expander, object, scope);
    return expand_members(expander, object, scope);
}

static json_t *expand_array(struct expander *expander, json_t *array, const struct scope *scope)
{
    json_t *result = expander_keep(expander, json_array());
    for (size_t i = 0; i < json_array_size(array) && !expander->failure; i++)
        json_array_append(result, expander_expand(expander, json_array_get(array, i), scope));
    return result;
}

json_t *expander_expand(struct expander *expander, json_t *value, const struct scope *scope)
{
    if (descend(expander))
        value = json_is_string(value)   ? expand_string(expander, value, scope)
                : json_is_object(value) ? expand_object(expander, value, scope)
                : json_is_array(value)  ? expand_array(expander, value, scope)
                                        : value;
    expander->depth--;
    return value && !expander->failure ? value : expander_fail(expander, "a macro lacks one of its members");
}

static json_t *parse(struct expander *expander, struct slice text, const char *path)
{
    json_error_t error;
    json_t *document = jsonc_parse(text, &error);
    return document ? expander_keep(expander, document)
                    : expander_fail(expander, "%s%sline %d: %s", path, path[0] ? ": " : "", error.line,
                                    error.text);
}

/* A default is not used for a file that is missing, since mcrouter's own machine may have it. */
json_t *expander_import(struct expander *expander, const char *path)
{
    json_t *value = json_object_get(expander->imports, path);
    if (value)
        return reuse(expander, value);
    if (!expander->directory)
        return expander_fail(expander, "@import is not available here");
    char *whole = slice_starts_with(slice_of(path), SLICE("file:"))
                      ? memory_copy_string(path + strlen("file:"))
                      : memory_format("%s/%s", expander->directory, path);
    struct buffer text = {0};
    int error = jsonc_load(whole, &text);
    if (error != 0)
        expander_fail(expander, "cannot read %s for @import: %s", whole, strerror(error));
    else if (spend(expander, buffer_length(&text)))
        value = expander_expand(expander, parse(expander, buffer_bytes(&text), whole), NULL);
    json_object_set(expander->imports, path, value);
    buffer_free(&text);
    free(whole);
    return value;
}

/* As in mcrouter, a list is expanded whole, and then each of its parts again. */
static void define(struct expander *expander, json_t *definitions)
{
    json_t *expanded = descend(expander) ? expander_expand(expander, definitions, NULL) : NULL, *each;
    const char *name;
    size_t i;
    if (!json_is_array(expanded) && !json_is_object(expanded))
        expander_fail(expander, "macros must be an object or a list");
    json_array_foreach (expanded, i, each)
        define(expander, each);
    json_object_foreach (expanded, name, each) {
        const char *type = json_string_value(json_object_get(each, "type"));
        json_t *result = json_object_get(each, "result");
        if (type && result && strcmp(type, "macroDef") == 0) {
            json_object_set(expander->macros, name, each);
        } else if (type && result && strcmp(type, "constDef") == 0) {
            json_object_set(expander->constants, name, result);
            json_object_del(expander->expanded_constants, name);
        } else {
            expander_fail(expander, "the macro %s must be a macroDef or a constDef, with a result", name);
        }
    }
    expander->depth--;
}

json_t *expander_run(struct expander *expander, struct slice text, const char *route_prefix)
{
    const char *region = route_prefix + 1, *cluster = strchr(region, '/') + 1;
    expander->owned = json_array();
    expander->macros = expander_keep(expander, json_object());
    expander->imports = expander_keep(expander, json_object());
    expander->expanded_constants = expander_keep(expander, json_object());
    expander->constants = expander_keep(
        expander, json_pack("{ss ss% ss%}", "default-route", route_prefix, "default-region", region,
                            (size_t)(cluster - 1 - region), "default-cluster", cluster, strlen(cluster) - 1));
    json_object_update_missing(expander->constants, expander->parameters);
    json_t *config = parse(expander, text, "");
    if (!json_is_object(config))
        return expander_fail(expander, "the config must be a JSON object");
    json_t *definitions = json_object_get(config, "macros");
    if (definitions) {
        json_array_append(expander->owned, definitions);
        json_object_del(config, "macros");
        define(expander, definitions);
    }
    config = expander_expand(expander, config, NULL);
    if (expander->unordered)
        expander_note_unordered(expander, NULL);
    return expander->failure ? NULL : config;
}

void expander_free(struct expander *expander)
{
    json_decref(expander->owned);
    free(expander->failure);
}

#include "ctl/builtins.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

enum { PARAMETERS_MAX = 3 };

struct call {
    const struct builtin *builtin;
    struct expander *expander;
    const struct scope *scope;
    json_t *given;
    json_t *arguments[PARAMETERS_MAX]; /* expanded as far as the macro's `eager` */
};

struct builtin {
    const char *name;
    json_t *(*run)(const struct call *call); /* may return NULL without a reason, for unfit arguments */
    size_t eager;                            /* how many arguments are always needed */
    const char *parameters[PARAMETERS_MAX];
    int variant; /* for macros that share a function */
};

static json_t *keep(const struct call *call, json_t *value)
{
    return expander_keep(call->expander, value);
}

static json_t *expand(const struct call *call, json_t *value)
{
    return expander_expand(call->expander, value, call->scope);
}

static json_t *run_unsupported(const struct call *call)
{
    return expander_fail(call->expander, "import does not have the macro @%s: write its result instead",
                         call->builtin->name);
}

static json_t *run_fail(const struct call *call)
{
    const char *message = json_string_value(call->arguments[0]);
    return message ? expander_fail(call->expander, "@fail: %s", message) : NULL;
}

static json_t *run_import(const struct call *call)
{
    const char *path = json_string_value(call->arguments[0]);
    return path ? expander_import(call->expander, path) : NULL;
}

static json_t *run_define(const struct call *call)
{
    return call->arguments[0];
}

static json_t *run_defined(const struct call *call)
{
    const char *name = json_string_value(call->arguments[0]);
    return name ? json_boolean(expander_look_up(call->expander, name, call->scope)) : NULL;
}

static json_t *run_int(const struct call *call)
{
    json_t *value = call->arguments[0];
    const char *text = json_string_value(value);
    if (!text)
        return json_is_integer(value)   ? value
               : json_is_boolean(value) ? keep(call, json_integer(json_is_true(value)))
                                        : NULL;
    char *end;
    errno = 0;
    json_int_t number = strtoll(text, &end, 10);
    return end > text && !*end && errno == 0 ? keep(call, json_integer(number)) : NULL;
}

static json_t *run_double(const struct call *call)
{
    const char *text = json_string_value(call->arguments[0]);
    json_t *parsed = text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_incref(call->arguments[0]);
    json_t *number = json_is_number(parsed) ? keep(call, json_real(json_number_value(parsed))) : NULL;
    json_decref(parsed);
    return number;
}

static json_t *run_str(const struct call *call)
{
    json_t *value = call->arguments[0];
    return json_is_string(value) ? value
           : json_is_integer(value)
               ? keep(call, json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)))
               : NULL;
}

static json_t *run_bool(const struct call *call)
{
    json_t *value = call->arguments[0];
    const char *text = json_string_value(value);
    if (!text)
        return json_is_boolean(value)   ? value
               : json_is_integer(value) ? json_boolean(json_integer_value(value))
                                        : NULL;
    if (strcmp(text, "true") == 0 || strcmp(text, "1") == 0)
        return json_true();
    return strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ? json_false() : NULL;
}

static json_t *run_is(const struct call *call)
{
    json_type type = json_typeof(call->arguments[0]);
    return json_boolean((int)(type == JSON_FALSE ? JSON_TRUE : type) == call->builtin->variant);
}

static json_t *run_if(const struct call *call)
{
    json_t *condition = call->arguments[0];
    return json_is_boolean(condition) ? expand(call, call->arguments[json_is_true(condition) ? 1 : 2]) : NULL;
}

static json_t *run_logic(const struct call *call)
{
    json_t *value = call->arguments[0];
    if (json_is_boolean(value) && json_is_true(value) == (call->builtin->variant == '&'))
        value = expand(call, call->arguments[1]);
    return json_is_boolean(value) ? value : NULL;
}

static json_t *run_not(const struct call *call)
{
    return json_is_boolean(call->arguments[0]) ? json_boolean(json_is_false(call->arguments[0])) : NULL;
}

static json_t *run_arithmetic(const struct call *call)
{
    json_int_t a = json_integer_value(call->arguments[0]), b = json_integer_value(call->arguments[1]),
               result = 0;
    int operation = call->builtin->variant;
    bool fails = !json_is_integer(call->arguments[0]) || !json_is_integer(call->arguments[1]);
    if (operation == '+')
        fails |= __builtin_add_overflow(a, b, &result);
    else if (operation == '-')
        fails |= __builtin_sub_overflow(a, b, &result);
    else if (operation == '*')
        fails |= __builtin_mul_overflow(a, b, &result);
    else if (b == 0 || (a == INT64_MIN && b == -1))
        fails = true;
    else
        result = operation == '/' ? a / b : a % b;
    return fails ? NULL : keep(call, json_integer(result));
}

static bool are_equal(const json_t *a, const json_t *b)
{
    bool are_mixed = json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b);
    return are_mixed ? json_number_value(a) == json_number_value(b) : json_equal(a, b);
}

static json_t *run_equals(const struct call *call)
{
    return json_boolean(are_equal(call->arguments[0], call->arguments[1]));
}

static bool are_comparable(const json_t *a, const json_t *b)
{
    return (json_is_string(a) && json_is_string(b)) || (json_is_integer(a) && json_is_integer(b));
}

static int compare(const void *first, const void *second)
{
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    if (json_is_string(a))
        return strcmp(json_string_value(a), json_string_value(b));
    return (json_integer_value(a) > json_integer_value(b)) - (json_integer_value(a) < json_integer_value(b));
}

static json_t *run_less(const struct call *call)
{
    json_t *const *pair = call->arguments;
    return are_comparable(pair[0], pair[1]) ? json_boolean(compare(&pair[0], &pair[1]) < 0) : NULL;
}

static json_t *run_sort(const struct call *call)
{
    json_t *list = call->arguments[0], *sorted = json_is_array(list) ? keep(call, json_array()) : NULL;
    size_t count = json_array_size(list);
    for (size_t i = 0; i < count; i++)
        if (!are_comparable(json_array_get(list, 0), json_array_get(list, i)))
            return NULL;
    json_t **items = memory_zeroed(count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(list, i);
    qsort((void *)items, count, sizeof(json_t *), compare);
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, items[i]);
    free((void *)items);
    if (call->expander->unordered == list)
        call->expander->unordered = NULL;
    return sorted;
}

static json_t *run_members(const struct call *call)
{
    json_t *list = json_is_object(call->arguments[0]) ? keep(call, json_array()) : NULL, *value;
    const char *key;
    json_object_foreach (call->arguments[0], key, value)
        json_array_append(list, call->builtin->variant == 'k' ? keep(call, json_string(key)) : value);
    return expander_note_unordered(call->expander, list);
}

static json_t *run_size(const struct call *call)
{
    json_t *value = call->arguments[0];
    size_t size = json_array_size(value) + json_object_size(value) + json_string_length(value);
    if (!json_is_array(value) && !json_is_object(value) && !json_is_string(value))
        return NULL;
    return call->builtin->variant == '0' ? json_boolean(size == 0)
                                         : keep(call, json_integer((json_int_t)size));
}

static json_t *run_contains(const struct call *call)
{
    json_t *whole = call->arguments[0], *item;
    const char *text = json_string_value(call->arguments[1]);
    size_t i;
    if (json_is_object(whole) && text)
        return json_boolean(json_object_get(whole, text));
    if (json_is_string(whole) && text)
        return json_boolean(strstr(json_string_value(whole), text));
    json_array_foreach (whole, i, item)
        if (are_equal(item, call->arguments[1]))
            return json_true();
    return json_is_array(whole) ? json_false() : NULL;
}

static json_t *run_select(const struct call *call)
{
    json_t *whole = call->arguments[0], *key = call->arguments[1], *found;
    json_int_t index = json_integer_value(key);
    if (json_is_object(whole) && json_is_string(key))
        found = json_object_get(whole, json_string_value(key));
    else if (json_is_array(whole) && json_is_integer(key))
        found = json_array_get(whole, (size_t)index + (index < 0 ? json_array_size(whole) : 0));
    else
        return NULL;
    return found || !call->arguments[2] ? found : expand(call, call->arguments[2]);
}

static json_t *run_set(const struct call *call)
{
    json_t *copy = keep(call, json_copy(call->arguments[0])), *key = call->arguments[1];
    int error = json_is_integer(key)
                    ? json_array_set(copy, (size_t)json_integer_value(key), call->arguments[2])
                    : json_object_set(copy, json_string_value(key), call->arguments[2]);
    return error ? NULL : copy;
}

static json_t *run_merge(const struct call *call)
{
    json_t *first = json_array_get(call->arguments[0], 0), *part;
    json_t *merged = keep(call, json_is_array(first) ? json_array() : json_object());
    struct buffer text = {0};
    size_t i;
    json_array_foreach (call->arguments[0], i, part) {
        if (json_is_string(first) && json_is_string(part))
            buffer_append(&text, slice_of(json_string_value(part)));
        else if (json_is_string(first) ||
                 (json_array_extend(merged, part) != 0 && json_object_update(merged, part) != 0))
            merged = NULL;
    }
    if (merged && json_is_string(first))
        merged = keep(call, json_stringn(buffer_bytes(&text).data, buffer_length(&text)));
    buffer_free(&text);
    return first ? merged : NULL;
}

static json_t *run_slice(const struct call *call)
{
    json_t *whole = call->arguments[0], *from = call->arguments[1], *to = call->arguments[2], *value;
    if (json_is_object(whole) && json_is_string(from) && json_is_string(to)) {
        json_t *part = keep(call, json_object());
        const char *key;
        json_object_foreach (whole, key, value)
            if (strcmp(json_string_value(from), key) <= 0 && strcmp(key, json_string_value(to)) <= 0)
                json_object_set(part, key, value);
        return part;
    }
    if (!json_is_integer(from) || !json_is_integer(to))
        return NULL;
    json_int_t size = (json_int_t)(json_is_array(whole) ? json_array_size(whole) : json_string_length(whole));
    json_int_t start = MIN(MAX(json_integer_value(from), 0), size);
    json_int_t end = MAX(MIN(json_integer_value(to), size - 1) + 1, start);
    if (json_is_string(whole))
        return keep(call, json_stringn(json_string_value(whole) + start, (size_t)(end - start)));
    json_t *part = json_is_array(whole) ? keep(call, json_array()) : NULL;
    for (; start < end; start++)
        json_array_append(part, json_array_get(whole, (size_t)start));
    return part;
}

static json_t *run_split(const struct call *call)
{
    const char *rest = json_string_value(call->arguments[0]),
               *delimiter = json_string_value(call->arguments[1]);
    json_t *parts = rest && delimiter && delimiter[0] ? keep(call, json_array()) : NULL;
    while (parts && rest && !call->expander->failure) {
        const char *end = strstr(rest, delimiter);
        json_array_append(parts, keep(call, json_stringn(rest, end ? (size_t)(end - rest) : strlen(rest))));
        rest = end ? end + strlen(delimiter) : NULL;
    }
    return parts;
}

static json_t *run_range(const struct call *call)
{
    json_int_t last = json_integer_value(call->arguments[1]);
    if (!json_is_integer(call->arguments[0]) || !json_is_integer(call->arguments[1]) || last == INT64_MAX)
        return NULL;
    json_t *list = keep(call, json_array());
    for (json_int_t i = json_integer_value(call->arguments[0]); i <= last && !call->expander->failure; i++)
        json_array_append(list, keep(call, json_integer(i)));
    return list;
}

/* Goes through a list or an object, with each key and item in a scope of its own. */
struct loop {
    const struct call *call;
    json_t *over, *key, *item;
    const char *key_name, *item_name;
    struct scope scope;
    size_t index;
    void *member;
};

static const char *name_given(const struct call *call, const char *member, const char *otherwise)
{
    json_t *name = json_object_get(call->given, member);
    return name ? json_string_value(name) : otherwise;
}

static bool loop_begin(struct loop *loop, const struct call *call, const char *key_member,
                       const char *item_member)
{
    *loop = (struct loop){.call = call,
                          .over = call->arguments[0],
                          .key_name = name_given(call, key_member, "key"),
                          .item_name = name_given(call, item_member, "item"),
                          .scope = {.values = keep(call, json_object()), .outer = call->scope},
                          .member = json_object_iter(call->arguments[0])};
    return json_is_object(call->given) && loop->key_name && loop->item_name &&
           (json_is_array(loop->over) || json_is_object(loop->over));
}

static bool loop_next(struct loop *loop)
{
    if (loop->member) {
        loop->key = keep(loop->call, json_string(json_object_iter_key(loop->member)));
        loop->item = json_object_iter_value(loop->member);
        loop->member = json_object_iter_next(loop->over, loop->member);
    } else {
        loop->key = keep(loop->call, json_integer((json_int_t)loop->index));
        loop->item = json_array_get(loop->over, loop->index++);
    }
    json_object_set(loop->scope.values, loop->key_name, loop->key);
    json_object_set(loop->scope.values, loop->item_name, loop->item);
    return loop->key && loop->item;
}

/* Expands a member of the call for the present item. */
static json_t *loop_apply(const struct loop *loop, const char *member, json_t *otherwise)
{
    json_t *raw = json_object_get(loop->call->given, member);
    return raw || !otherwise ? expander_expand(loop->call->expander, raw, &loop->scope) : otherwise;
}

static json_t *depends_on_order(const struct call *call)
{
    return expander_fail(
        call->expander,
        "the result of %s depends on the order of an object's members, which only mcrouter knows",
        call->builtin->name);
}

static void loop_put(const struct loop *loop, json_t *result, const char *key, json_t *value)
{
    json_t *earlier = json_object_get(result, key);
    if (earlier && json_is_object(loop->over) && !json_equal(earlier, value))
        depends_on_order(loop->call);
    else if (json_object_set(result, key, value) != 0)
        expander_fail(loop->call->expander, "%s made a key that is not a string", loop->call->builtin->name);
}

static json_t *run_transform(const struct call *call)
{
    struct loop loop;
    if (!loop_begin(&loop, call, "keyName", "itemName"))
        return NULL;
    json_t *result = keep(call, json_is_array(loop.over) ? json_array() : json_object());
    while (loop_next(&loop)) {
        if (json_is_array(result)) {
            json_array_append(result, loop_apply(&loop, "itemTransform", NULL));
            continue;
        }
        json_t *keys = loop_apply(&loop, "keyTransform", loop.key);
        size_t count = json_is_array(keys) ? json_array_size(keys) : 1;
        json_t *item = count > 0 ? loop_apply(&loop, "itemTransform", loop.item) : NULL;
        for (size_t i = 0; i < count; i++)
            loop_put(&loop, result, json_string_value(json_is_array(keys) ? json_array_get(keys, i) : keys),
                     item);
    }
    return result;
}

static json_t *run_process(const struct call *call)
{
    struct loop loop;
    const char *value_name = name_given(call, "valueName", "value");
    if (!loop_begin(&loop, call, "keyName", "itemName") || !value_name)
        return NULL;
    json_t *value = json_object_size(loop.over) > 1 ? depends_on_order(call) : call->arguments[1];
    while (loop_next(&loop)) {
        json_object_set(loop.scope.values, value_name, value);
        value = loop_apply(&loop, "transform", NULL);
    }
    return value;
}

/* Returns false if what the item gives does not fit what those before it gave. */
static bool gather(const struct loop *loop, json_t **result)
{
    json_t *part = json_object_get(loop->call->given, "use") ? loop_apply(loop, "use", NULL)
                   : json_is_array(loop->over)
                       ? keep(loop->call, json_pack("[O]", loop->item))
                       : keep(loop->call, json_pack("{sO}", json_string_value(loop->key), loop->item));
    if (!*result)
        *result = keep(loop->call, json_is_array(part) ? json_array() : json_object());
    if (!json_is_object(*result) || !json_is_object(part))
        return json_array_extend(*result, part) == 0;
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value)
        loop_put(loop, *result, key, value);
    return true;
}

static json_t *run_foreach(const struct call *call)
{
    struct loop loop;
    json_t *top = json_object_get(call->given, "top"), *result = NULL;
    if (!loop_begin(&loop, call, "key", "item") || (top && !json_is_integer(top = expand(call, top))))
        return NULL;
    json_int_t room = top ? json_integer_value(top) : INT64_MAX;
    while ((room > 0 || json_is_object(loop.over)) && loop_next(&loop)) {
        json_t *matches = loop_apply(&loop, "where", json_true());
        if (json_is_true(matches) && room-- <= 0)
            return depends_on_order(call);
        if (!json_is_boolean(matches) || (json_is_true(matches) && !gather(&loop, &result)))
            return NULL;
    }
    json_t *otherwise = json_object_get(call->given, "noMatchResult");
    if (!result)
        return otherwise ? expand(call, otherwise)
                         : keep(call, json_is_array(loop.over) ? json_array() : json_object());
    return json_is_object(loop.over) && json_is_array(result)
               ? expander_note_unordered(call->expander, result)
               : result;
}

static const struct builtin builtins[] = {
    {"import", run_import, 1, {"path", "default"}, 0},
    {"fail", run_fail, 1, {"msg"}, 0},
    {"define", run_define, 1, {"result"}, 0},
    {"defined", run_defined, 1, {"name"}, 0},
    {"int", run_int, 1, {"value"}, 0},
    {"double", run_double, 1, {"value"}, 0},
    {"str", run_str, 1, {"value"}, 0},
    {"bool", run_bool, 1, {"value"}, 0},
    {"isArray", run_is, 1, {"value"}, JSON_ARRAY},
    {"isBool", run_is, 1, {"value"}, JSON_TRUE},
    {"isDouble", run_is, 1, {"value"}, JSON_REAL},
    {"isInt", run_is, 1, {"value"}, JSON_INTEGER},
    {"isObject", run_is, 1, {"value"}, JSON_OBJECT},
    {"isString", run_is, 1, {"value"}, JSON_STRING},
    {"if", run_if, 1, {"condition", "is_true", "is_false"}, 0},
    {"and", run_logic, 1, {"A", "B"}, '&'},
    {"or", run_logic, 1, {"A", "B"}, '|'},
    {"not", run_not, 1, {"A"}, 0},
    {"add", run_arithmetic, 2, {"A", "B"}, '+'},
    {"sub", run_arithmetic, 2, {"A", "B"}, '-'},
    {"mul", run_arithmetic, 2, {"A", "B"}, '*'},
    {"div", run_arithmetic, 2, {"A", "B"}, '/'},
    {"mod", run_arithmetic, 2, {"A", "B"}, '%'},
    {"equals", run_equals, 2, {"A", "B"}, 0},
    {"less", run_less, 2, {"A", "B"}, 0},
    {"sort", run_sort, 1, {"dictionary"}, 0},
    {"keys", run_members, 1, {"dictionary"}, 'k'},
    {"values", run_members, 1, {"dictionary"}, 'v'},
    {"size", run_size, 1, {"dictionary"}, 0},
    {"empty", run_size, 1, {"dictionary"}, '0'},
    {"contains", run_contains, 2, {"dictionary", "key"}, 0},
    {"select", run_select, 2, {"dictionary", "key", "default"}, 0},
    {"set", run_set, 3, {"dictionary", "key", "value"}, 0},
    {"merge", run_merge, 1, {"params"}, 0},
    {"slice", run_slice, 3, {"dictionary", "from", "to"}, 0},
    {"split", run_split, 2, {"dictionary", "delim"}, 0},
    {"range", run_range, 2, {"from", "to"}, 0},
    {"transform", run_transform, 1, {"dictionary"}, 0},
    {"process", run_process, 2, {"dictionary", "initialValue"}, 0},
    {"foreach", run_foreach, 1, {"from"}, 0},
#define UNSUPPORTED(macro)                      \
    {                                           \
        .name = (macro), .run = run_unsupported \
    }
    UNSUPPORTED("hash"),
    UNSUPPORTED("weightedHash"),
    UNSUPPORTED("shuffle"),
    UNSUPPORTED("isLocalIp"),
    UNSUPPORTED("bitwiseAnd"),
    UNSUPPORTED("bitwiseOr"),
    UNSUPPORTED("bitwiseXor"),
    UNSUPPORTED("bitwiseNot"),
    UNSUPPORTED("bitwiseLeftShift"),
    UNSUPPORTED("bitwiseRightShift"),
};

const struct builtin *builtins_find(const char *name)
{
    for (const struct builtin *builtin = builtins; builtin < builtins + COUNT_OF(builtins); builtin++)
        if (strcmp(builtin->name, name) == 0)
            return builtin;
    return NULL;
}

json_t *builtins_call(const struct builtin *builtin, struct expander *expander, json_t *given,
                      const struct scope *scope)
{
    struct call call = {builtin, expander, scope, given, {0}};
    size_t count = 0;
    for (; count < PARAMETERS_MAX && builtin->parameters[count]; count++) {
        json_t *raw = json_is_array(given) ? json_array_get(given, count)
                                           : json_object_get(given, builtin->parameters[count]);
        if (!raw && count < builtin->eager)
            return expander_fail(expander, "@%s needs its parameter %s", builtin->name,
                                 builtin->parameters[count]);
        call.arguments[count] = count < builtin->eager ? expand(&call, raw) : raw;
    }
    json_t *result =
        !expander->failure && (count == 0 || json_array_size(given) <= count) ? builtin->run(&call) : NULL;
    return result ? result : expander_fail(expander, "@%s has no result for these arguments", builtin->name);
}

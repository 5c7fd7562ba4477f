#include "models/onnx/node.h"

#include <math.h>

const Onnx__Attribute *onnx_attribute(const Onnx__Node *proto, const char *name)
{
    for (size_t i = 0; name && i < proto->n_attribute; i++)
        if (proto->attribute[i]->name && strcmp(proto->attribute[i]->name, name) == 0)
            return proto->attribute[i];
    return NULL;
}

bool onnx_is_among(const char *word, const char *words)
{
    while (word && *words) {
        const size_t length = strcspn(words, " ");
        if (strlen(word) == length && strncmp(word, words, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static int64_t bounded(double number)
{
    return (int64_t)fmax(fmin(number, INT32_MAX), -INT32_MAX);
}

int64_t onnx_int(const onnx_node *node, const char *name, int64_t preset)
{
    const Onnx__Attribute *attribute = onnx_attribute(node->proto, name);
    return attribute ? bounded((double)attribute->i) : preset;
}

float onnx_float(const onnx_node *node, const char *name, float preset)
{
    const Onnx__Attribute *attribute = onnx_attribute(node->proto, name);
    return attribute ? attribute->f : preset;
}

const char *onnx_text(const onnx_node *node, const char *name, const char *preset)
{
    const Onnx__Attribute *attribute = onnx_attribute(node->proto, name);
    return attribute && attribute->s ? attribute->s : preset;
}

bool onnx_list_of(const onnx_node *node, const char *attribute, size_t input, onnx_list *list)
{
    const Onnx__Attribute *given = onnx_attribute(node->proto, attribute);
    const onnx_value *value = given ? NULL : onnx_input(node, input);
    const int64_t count = given ? (int64_t)given->n_ints : (value ? onnx_count(&value->shape) : -1);
    if ((value && value->tensor) || count > (int64_t)RAP_COUNT(list->items))
        return node_fail(node, "a list of sizes or axes is too long, or depends on the image");
    *list = (onnx_list){.count = (int)count};
    for (int i = 0; i < count; i++)
        list->items[i] = bounded(given ? (double)given->ints[i] : onnx_number(value, i));
    return true;
}

bool onnx_axis(const onnx_node *node, int64_t given, int rank, int *axis)
{
    *axis = (int)(given < 0 ? given + rank : given);
    return (*axis >= 0 && *axis < rank) || node_fail(node, "there is no axis %ld", (long)given);
}

bool onnx_scalar(const onnx_node *node, size_t input, double preset, double *number)
{
    const onnx_value *value = onnx_input(node, input);
    if (value && (value->tensor || onnx_count(&value->shape) != 1))
        return node_fail(node, "input %zu must be one constant number", input);
    *number = value ? onnx_number(value, 0) : preset;
    return true;
}

bool onnx_has_floats(const onnx_node *node, size_t input, int64_t count)
{
    const onnx_value *value = onnx_input(node, input);
    return (value && value->floats && onnx_count(&value->shape) == count) ||
           node_fail(node, "input %zu must be a constant of %ld floats", input, (long)count);
}

bool onnx_common_shape(const onnx_node *node, onnx_shape *shape, const onnx_shape *other)
{
    const onnx_shape shorter = shape->rank < other->rank ? *shape : *other;
    *shape = shape->rank < other->rank ? *other : *shape;
    for (int axis = 0; axis < shorter.rank; axis++) {
        int64_t *size = &shape->dims[axis + shape->rank - shorter.rank];
        if (*size != 1 && shorter.dims[axis] != 1 && *size != shorter.dims[axis])
            return node_fail(node, "its operands' shapes do not match");
        *size = *size == 1 ? shorter.dims[axis] : *size;
    }
    return onnx_count(shape) >= 0 || node_fail(node, "its result is too large");
}

rap_tensor *onnx_tensor_for_each_image(onnx_node *node, onnx_value *x, int inner)
{
    rap_tensor *tensor = onnx_tensor(node->space, x, inner);
    return x->tensor ? tensor : rap_multiply(node->graph, tensor, 1.0F);
}

bool onnx_along_axis(onnx_node *node, int64_t axis, int rank, onnx_value *value)
{
    int first = 0;
    if (!onnx_axis(node, axis, rank, &first))
        return false;
    onnx_shape shape = value->shape;
    if (first + shape.rank > rank)
        return node_fail(node, "its operands' shapes do not match");
    while (first + shape.rank < rank)
        shape.dims[shape.rank++] = 1;
    return onnx_reshape(node->space, value, shape, value);
}

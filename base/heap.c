/* heap.c - a binary heap, which keeps each item's handle told of its place. */
#include "base/heap.h"

static struct heap_handle *at(const struct heap *heap, size_t place)
{
    return heap->handles.items[place - 1];
}

static void set(struct heap *heap, size_t place, struct heap_handle *handle)
{
    heap->handles.items[place - 1] = handle;
    handle->place = place;
}

static void settle(struct heap *heap, size_t place, struct heap_handle *handle)
{
    for (; place > 1 && heap->before(handle, at(heap, place / 2)); place /= 2)
        set(heap, place, at(heap, place / 2));

    for (size_t child = place * 2; child <= heap->handles.len; child = place * 2) {
        if (child < heap->handles.len && heap->before(at(heap, child + 1), at(heap, child)))
            child++;
        if (!heap->before(at(heap, child), handle))
            break;
        set(heap, place, at(heap, child));
        place = child;
    }
    set(heap, place, handle);
}

void heap_put(struct heap *heap, struct heap_handle *handle)
{
    if (!handle->place) {
        VEC_PUSH(&heap->handles, handle);
        handle->place = heap->handles.len;
    }
    settle(heap, handle->place, handle);
}

void heap_remove(struct heap *heap, struct heap_handle *handle)
{
    if (!handle->place)
        return;

    struct heap_handle *last = VEC_POP(&heap->handles);

    if (last != handle)
        settle(heap, handle->place, last);
    handle->place = 0;
}

struct heap_handle *heap_first(const struct heap *heap)
{
    return heap->handles.len ? at(heap, 1) : NULL;
}

void heap_clear(struct heap *heap)
{
    VEC_CLEAR(&heap->handles);
}

/* The CUDA runtime: memory, streams, events, graphs and launches. */
#include "tests/cuda/standin/standin.h"

typedef struct work {
    void (*run)(const void *);
    float cost;
    int depth; /* in a graph: the length of the longest chain that leads to it */
    size_t size;
    struct work *next;
    max_align_t data[];
} work;

typedef struct {
    work *first, *last;
} queue;

struct CUgraph_st {
    queue recorded;
    cudaStream_t branches[16]; /* the other streams that have joined the capture */
    int branch_count;
};

struct CUgraphExec_st {
    queue recorded;
};

struct CUstream_st {
    queue pending;
    cudaGraph_t capture;
    int depth;
    bool dangles; /* no other stream waits for its latest captured work */
    double clock;
};

struct CUevent_st {
    cudaStream_t stream;
    cudaGraph_t capture;
    int depth;
    double time;
    bool timed;
};

static struct block {
    char *memory;
    size_t size;
    struct block *next;
} *blocks;

static struct {
    long copies, waits, graph_launches, captures;
} counts;

static long setting(const char *name, long preset)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : preset;
}

__attribute__((destructor)) static void write_counts(void)
{
    const char *path = getenv("STANDIN_COUNTS");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "{\"copies\": %ld, \"waits\": %ld, \"graph_launches\": %ld}\n", counts.copies,
            counts.waits, counts.graph_launches);
    fclose(file);
}

float standin_cost(const char *route)
{
    const char *favoured = getenv("STANDIN_FAVOUR");
    return strcmp(favoured ? favoured : "fused", route) == 0 ? 1.0F : 2.0F;
}

static void append(queue *q, void (*run)(const void *), const void *data, size_t size, float cost)
{
    work *w = malloc(sizeof *w + size);
    *w = (work){run, cost, 0, size, NULL};
    memcpy(w->data, data, size);
    *(q->first ? &q->last->next : &q->first) = w;
    q->last = w;
}

static void drain(queue *q, bool run)
{
    while (q->first) {
        work *w = q->first;
        q->first = w->next;
        if (run)
            w->run(w->data);
        free(w);
    }
}

void standin_enqueue(cudaStream_t stream, void (*run)(const void *), const void *data, size_t size,
                     float cost)
{
    REQUIRE(stream); /* the default stream would break a capture */
    append(stream->capture ? &stream->capture->recorded : &stream->pending, run, data, size, cost);
    stream->clock += stream->capture ? 0.0 : cost;
    if (stream->capture)
        stream->capture->recorded.last->depth = ++stream->depth;
    stream->dangles = stream->capture;
}

bool standin_on_device(const void *address, size_t size)
{
    for (const struct block *b = blocks; b; b = b->next)
        if ((uintptr_t)address >= (uintptr_t)b->memory &&
            (uintptr_t)address + size <= (uintptr_t)b->memory + b->size)
            return true;
    return false;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = (int)setting("STANDIN_GPUS", 1);
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    REQUIRE(device < (int)setting("STANDIN_GPUS", 1));
    *prop = (struct cudaDeviceProp){.name = "stand-in",
                                    .major = (int)setting("STANDIN_MAJOR", 8),
                                    .l2CacheSize = (int)setting("STANDIN_CACHE", 50L << 20),
                                    .multiProcessorCount = (int)setting("STANDIN_SMS", 1)};
    if (device > 0) /* so that a result says which one computed it */
        snprintf(prop->name, sizeof prop->name, "stand-in %d", device);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    return device < (int)setting("STANDIN_GPUS", 1) ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorMemoryAllocation ? "out of memory" : "stand-in error";
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *free = *total = setting("STANDIN_MEMORY", 1L << 30);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    REQUIRE(counts.captures == 0);
    if (posix_memalign(devPtr, 256, size) != 0)
        return cudaErrorMemoryAllocation;
    memset(*devPtr, 0xff, size < 1 << 20 ? size : 1 << 20);
    struct block *b = malloc(sizeof *b);
    *b = (struct block){*devPtr, size, blocks};
    blocks = b;
    return cudaSuccess;
}

cudaError_t cudaFree(void *devPtr)
{
    struct block **link = &blocks;
    while (*link && (*link)->memory != devPtr)
        link = &(*link)->next;
    struct block *b = *link;
    REQUIRE(b || !devPtr);
    if (b)
        *link = b->next;
    free(b);
    free(devPtr);
    return cudaSuccess;
}

typedef struct {
    void *to;
    const void *from; /* NULL to fill with `value` */
    size_t size;
    int value;
} transfer;

static void run_transfer(const void *data)
{
    const transfer *t = data;
    if (t->from)
        memcpy(t->to, t->from, t->size);
    else if (t->value || t->size < 64 << 20) /* nothing reads the workspace */
        memset(t->to, t->value, t->size);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    REQUIRE(standin_on_device(devPtr, count));
    standin_enqueue(stream, run_transfer, &(transfer){devPtr, NULL, count, value}, sizeof(transfer),
                    0.0F);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    REQUIRE(standin_on_device(dst, count) == (kind != cudaMemcpyDeviceToHost));
    REQUIRE(standin_on_device(src, count) == (kind != cudaMemcpyHostToDevice));
    counts.copies++;
    standin_enqueue(stream, run_transfer, &(transfer){dst, src, count, 0}, sizeof(transfer), 0.0F);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    (void)flags;
    *pStream = calloc(1, sizeof **pStream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    REQUIRE(!stream->capture);
    counts.waits++;
    drain(&stream->pending, true);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    REQUIRE(!stream->pending.first);
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    *event = calloc(1, sizeof **event);
    (*event)->timed = !(flags & cudaEventDisableTiming);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, 0);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    event->stream = stream;
    event->time = stream->clock;
    event->capture = stream->capture;
    event->depth = stream->depth;
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    REQUIRE(flags == 0 && event->stream && (!stream->capture || stream->capture == event->capture));
    if (!event->capture) {
        drain(&event->stream->pending, true);
        return cudaSuccess;
    }
    if (!stream->capture) {
        stream->capture = event->capture;
        stream->capture->branches[stream->capture->branch_count++] = stream;
        stream->depth = 0;
    }
    event->stream->dangles = event->stream->dangles && event->depth != event->stream->depth;
    if (!getenv("STANDIN_HASTE") && event->depth > stream->depth)
        stream->depth = event->depth;
    return cudaSuccess;
}

/* Waiting for the latest work leaves the GPU idle; waiting for earlier work does not. What was
 * queued only to be timed is dropped, since the clock knows its cost. */
cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    if (event->stream) {
        counts.waits += event->time == event->stream->clock;
        drain(&event->stream->pending, !event->timed);
    }
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    REQUIRE(start->timed && end->timed && start->stream && end->stream);
    *ms = (float)(end->time - start->time);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    free(event);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    (void)mode;
    REQUIRE(!stream->capture);
    stream->capture = calloc(1, sizeof *stream->capture);
    stream->depth = 0;
    counts.captures++;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    *pGraph = stream->capture;
    for (int i = 0; i < stream->capture->branch_count; i++) {
        REQUIRE(!stream->capture->branches[i]->dangles);
        stream->capture->branches[i]->capture = NULL;
    }
    stream->capture = NULL;
    counts.captures--;
    return cudaSuccess;
}

/* Branches advance in step, so a missing wait shows. Work of the same depth costs as one. */
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    REQUIRE(flags == 0);
    *pGraphExec = calloc(1, sizeof **pGraphExec);
    int deepest = 0;
    for (const work *w = graph->recorded.first; w; w = w->next)
        deepest = w->depth > deepest ? w->depth : deepest;
    const bool long_is_fast = getenv("STANDIN_CACHE");
    for (int depth = 1; depth <= deepest; depth++) {
        float share = long_is_fast ? 1.0F / (float)(deepest * deepest) : 1.0F;
        for (const work *w = graph->recorded.first; w; w = w->next)
            if (w->depth == depth) {
                append(&(*pGraphExec)->recorded, w->run, w->data, w->size, w->cost * share);
                share = 0.0F;
            }
    }
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    counts.graph_launches++;
    for (const work *w = graphExec->recorded.first; w; w = w->next)
        standin_enqueue(stream, w->run, w->data, w->size, w->cost);
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    drain(&graph->recorded, false);
    free(graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    drain(&graphExec->recorded, false);
    free(graphExec);
    return cudaSuccess;
}

typedef struct {
    void (*kernel)(rap_launch_args);
    unsigned blocks, threads;
    rap_launch_args launch;
} kernel_call;

static size_t view_bytes(const rap_view *view)
{
    return (rap_pixel(view, view->n - 1, view->h - 1, view->w - 1) + view->c) *
           rap_type_size(view->type);
}

static void run_thread(const void *data)
{
    const kernel_call *call = data;
    call->kernel(call->launch);
}

/* Each operand moves to an allocation of exactly its size and with its alignment, so that the
 * sanitizers see an overrun that would otherwise land in its neighbour in the arena. */
static void run_kernel(const void *data)
{
    const kernel_call *call = data;
    kernel_call moved = *call;
    rap_args *args = &moved.launch.args;
    char *copies[RAP_INPUTS + RAP_OUTPUTS] = {0};
    for (int i = 0; i < RAP_INPUTS + RAP_OUTPUTS; i++) {
        rap_view *view = i < RAP_INPUTS ? &args->in[i] : &args->out[i - RAP_INPUTS];
        if (!view->data)
            continue;
        REQUIRE(standin_on_device(view->data, view_bytes(view)));
        const size_t offset = (uintptr_t)view->data % 16;
        copies[i] = malloc(offset + view_bytes(view));
        view->data = memcpy(copies[i] + offset, view->data, view_bytes(view));
    }
    standin_run_grid(run_thread, &moved, call->blocks, call->threads);
    for (int i = 0; i < RAP_OUTPUTS; i++)
        if (args->out[i].data)
            memcpy(call->launch.args.out[i].data, args->out[i].data, view_bytes(&args->out[i]));
    for (int i = 0; i < RAP_INPUTS + RAP_OUTPUTS; i++)
        free(copies[i]);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    REQUIRE(gridDim.y * gridDim.z * blockDim.y * blockDim.z == 1 && sharedMem == 0);
    kernel_call call = {
        .blocks = gridDim.x, .threads = blockDim.x, .launch = *(rap_launch_args *)args[0]};
    memcpy((void *)&call.kernel, (const void *)&func, sizeof func);
    REQUIRE(!call.launch.args.cursor ||
            standin_on_device(call.launch.args.cursor, sizeof(rap_cursor)));
    standin_enqueue(stream, run_kernel, &call, sizeof call, 0.01F);
    return cudaSuccess;
}

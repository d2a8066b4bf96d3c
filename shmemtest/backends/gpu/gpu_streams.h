/* The further streams and the graphs of a stream phase. It is a part of gpu_host.cpp. */
#pragma once

static std::vector<GPU(Stream_t)> streams; /* `stream` is the one that work is now queued on */
static GPU(Event_t) crossing;
static std::map<int64_t, GPU(GraphExec_t)> graphs;
static bool capturing;

static void open_streams(size_t count)
{
    if (streams.empty()) {
        streams.push_back(stream);
        CHECK(GPU(EventCreateWithFlags)(&crossing, GPU(EventDisableTiming)));
    }
    while (streams.size() < count)
        CHECK(GPU(StreamCreateWithFlags)(&streams.emplace_back(), GPU(StreamNonBlocking)));
}

static void destroy_graphs()
{
    for (const auto &[number, graph] : graphs)
        CHECK(GPU(GraphExecDestroy)(graph));
    graphs.clear();
}

static void end_capture(int64_t number)
{
    GPU(Graph_t) graph;
    CHECK(GPU(StreamEndCapture)(stream, &graph));
    capturing = false;
    CHECK(GPU(GraphInstantiate)(&graphs[number], graph, NULL, NULL, 0));
    CHECK(GPU(GraphDestroy)(graph));
}

int library_stream_step(int64_t op, const int64_t *a)
{
    switch (op) {
    case OP_STREAM:
        stream = streams[a[0]];
        if (a[1] >= 0) {
            CHECK(GPU(EventRecord)(crossing, streams[a[1]]));
            CHECK(GPU(StreamWaitEvent)(stream, crossing, 0));
        }
        if (a[2])
            gpu_finish();
        break;
    case OP_CAPTURE:
        if (graphs.count(a[0]))
            return 1; /* an earlier sample of a timed phase has captured it */
        CHECK(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
        capturing = true;
        break;
    case OP_CAPTURED: end_capture(a[0]); break;
    case OP_REPLAY:
        CHECK(GPU(GraphLaunch)(graphs.at(a[0]), stream));
        note_queued();
    }
    return 0;
}

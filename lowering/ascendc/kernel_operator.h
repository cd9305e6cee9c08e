// A host model of the part of Ascend C that tilefwk's kernels use, written from the vendor's
// documentation. It is not the vendor's header, and has never been compared with an NPU.
//
// Cores run one after another. Every documented range and alignment is checked, and a copy takes
// effect only when a queue or a barrier orders it, so that a missing wait is caught. Global memory
// is plain host memory: build with -std=c++17 -fsanitize=address to check its bounds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <vector>

#ifndef TILEFWK_ARCHITECTURE
#define TILEFWK_ARCHITECTURE 3510  // Ascend 950. Atlas A2 and A3 are 2201.
#endif

#define __global__
#define __aicore__
#define __gm__
#define GM_ADDR uint8_t*
#define KERNEL_TASK_TYPE_DEFAULT(type) static_cast<void>(0)
#define TILEFWK_LAUNCH(kernel, cores, stream, ...) \
    (static_cast<void>(stream), AscendC::Model::Launch(cores, [&] { kernel(__VA_ARGS__); }))
#define TILEFWK_REQUIRE(condition) AscendC::Model::Require(condition, #condition, __func__)

enum Pipe { PIPE_ALL };

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC };
enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };

struct LoopModeParams {
    uint32_t loop1Size, loop2Size;
    uint64_t loop1SrcStride, loop1DstStride, loop2SrcStride, loop2DstStride;  // Bytes.
};

namespace Model {

constexpr bool kIs950 = TILEFWK_ARCHITECTURE == 3510;
constexpr int64_t kCores = kIs950 ? 64 : 48;
constexpr uint64_t kScratchBytes = kIs950 ? 253952 : 196608;
constexpr uint64_t kBlock = 32;
constexpr LoopModeParams kNoLoops{1, 1, 0, 0, 0, 0};

constexpr uint64_t RoundUp(uint64_t bytes) { return (bytes + kBlock - 1) / kBlock * kBlock; }
constexpr bool Fits(int64_t value, int bits) { return value >= 0 && value >> bits == 0; }

inline void Require(bool holds, const char* condition, const char* function) {
    if (holds) return;
    std::fprintf(stderr, "Ascend C model: %s needs %s\n", function, condition);
    std::abort();
}

struct Buffer {
    std::vector<uint8_t> bytes;
    std::vector<std::function<void()>> loads, stores;  // Issued, and not yet done.
    bool vectorWrote = false, scalarWrote = false, isTaken = false;

    static void Finish(std::vector<std::function<void()>>& copies) {
        for (auto& copy : copies) copy();
        copies.clear();
    }
    uint8_t* At(uint64_t offset, uint64_t size) {
        TILEFWK_REQUIRE(offset + size <= bytes.size());
        return bytes.data() + offset;
    }
};

struct Core {
    int64_t number = 0;
    std::deque<Buffer> buffers;
    uint64_t usedBytes = 0;
    bool hasPipe = false, isCacheFresh = false;
    bool isLooping[2] = {false, false};
    LoopModeParams loops[2] = {kNoLoops, kNoLoops};

    Buffer* Reserve(uint64_t size) {
        usedBytes += RoundUp(size);
        TILEFWK_REQUIRE(usedBytes <= kScratchBytes && buffers.size() < 64);
        buffers.emplace_back().bytes.assign(RoundUp(size), 0xA5);
        return &buffers.back();
    }
    void Drain() {
        for (Buffer& buffer : buffers) {
            Buffer::Finish(buffer.loads);
            Buffer::Finish(buffer.stores);
            buffer.vectorWrote = buffer.scalarWrote = false;
        }
    }
};

inline Core core;

template <typename Kernel>
void Launch(int64_t cores, Kernel kernel) {
    TILEFWK_REQUIRE(1 <= cores && cores <= kCores);
    for (int64_t number = 0; number < cores; ++number) {
        core = Core{};
        core.number = number;
        kernel();
        TILEFWK_REQUIRE(!core.isLooping[0] && !core.isLooping[1]);
    }
}

}  // namespace Model

inline int64_t GetBlockIdx() { return Model::core.number; }
inline void Trap() { Model::Require(false, "sizes that a transfer can serve", "the kernel"); }
template <Pipe>
void PipeBarrier() { Model::core.Drain(); }

// Tensors. Indexing counts elements.

template <typename T>
struct GlobalTensor {
    uint8_t* address = nullptr;

    void SetGlobalBuffer(T* start) { address = reinterpret_cast<uint8_t*>(start); }
    GlobalTensor operator[](int64_t index) const { return {address + index * int64_t(sizeof(T))}; }
};

template <typename T>
struct LocalTensor {
    Model::Buffer* buffer = nullptr;
    uint64_t offset = 0;  // Bytes.

    LocalTensor operator[](uint64_t index) const { return {buffer, offset + index * sizeof(T)}; }
    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return {buffer, offset}; }
    void SetValue(uint32_t index, T value) const {
        TILEFWK_REQUIRE(IsSettled() && buffer->stores.empty());
        std::memcpy(Bytes(index * sizeof(T), sizeof(T)), &value, sizeof(T));
        buffer->scalarWrote = true;
    }

    // The model's own.
    uint8_t* Bytes(uint64_t at, uint64_t size) const { return buffer->At(offset + at, size); }
    bool IsAligned() const { return offset % Model::kBlock == 0; }
    bool IsSettled() const { return buffer->loads.empty(); }
    void ReadByVector() const { TILEFWK_REQUIRE(IsAligned() && IsSettled() && !buffer->scalarWrote); }
    void WriteByVector() const {
        TILEFWK_REQUIRE(IsAligned() && IsSettled() && buffer->stores.empty());
        buffer->vectorWrote = true;
    }
};

// Queues and buffers.

template <TPosition From, TPosition To, int Depth>
struct TQueBind {
    std::vector<Model::Buffer*> ring;
    std::deque<Model::Buffer*> queued;
    size_t turn = 0;

    template <typename T>
    LocalTensor<T> AllocTensor() {
        Model::Buffer* buffer = ring.at(turn++ % ring.size());
        TILEFWK_REQUIRE(!buffer->isTaken);
        Model::Buffer::Finish(buffer->stores);
        std::fill(buffer->bytes.begin(), buffer->bytes.end(), 0xA5);
        buffer->isTaken = true;
        return {buffer};
    }
    template <typename T>
    void EnQue(const LocalTensor<T>& tensor) {
        TILEFWK_REQUIRE(queued.size() < Depth);
        queued.push_back(tensor.buffer);
    }
    template <typename T>
    LocalTensor<T> DeQue() {
        TILEFWK_REQUIRE(!queued.empty());
        Model::Buffer* buffer = queued.front();
        queued.pop_front();
        if (From == TPosition::VECIN) Model::Buffer::Finish(buffer->loads);
        if (From == TPosition::VECOUT) buffer->vectorWrote = false;
        return {buffer};
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor) {
        TILEFWK_REQUIRE(tensor.buffer->isTaken && tensor.IsSettled());
        tensor.buffer->isTaken = false;
    }
};

template <TPosition Position, int Depth>
struct TQue : TQueBind<Position, Position, Depth> {};

template <TPosition>
struct TBuf {
    Model::Buffer* buffer = nullptr;

    template <typename T>
    LocalTensor<T> Get() { return {buffer}; }
};

struct TPipe {
    TPipe() {
        TILEFWK_REQUIRE(!Model::core.hasPipe);
        Model::core.hasPipe = true;
    }
    ~TPipe() { Model::core.Drain(); }

    template <TPosition From, TPosition To, int Depth>
    void InitBuffer(TQueBind<From, To, Depth>& queue, uint8_t count, uint32_t bytes) {
        TILEFWK_REQUIRE(1 <= count && count <= 8);
        while (count--) queue.ring.push_back(Model::core.Reserve(bytes));
    }
    template <TPosition Position>
    void InitBuffer(TBuf<Position>& buffer, uint32_t bytes) {
        buffer.buffer = Model::core.Reserve(bytes);
    }
};

// NDDMA. Strides count elements from start to start, and index 0 is innermost.

template <int Dim>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[Dim];
    uint32_t loopDstStride[Dim];
    uint32_t loopSize[Dim];
    uint8_t loopLpSize[Dim], loopRpSize[Dim];
};

template <typename T, int Dim>
struct NdDmaParams {
    NdDmaLoopInfo<Dim> loopInfo;
    T constantValue;
};

inline void NdDmaDci() {
    TILEFWK_REQUIRE(Model::kIs950);
    Model::core.isCacheFresh = true;
}

template <typename T, int Dim>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, Dim>& params) {
    static_assert(1 <= Dim && Dim <= 5 && sizeof(T) <= 8);
    TILEFWK_REQUIRE(Model::kIs950 && Model::core.isCacheFresh && dst.buffer->stores.empty());
    TILEFWK_REQUIRE(sizeof(T) < 8 || params.constantValue == 0);
    const auto loops = params.loopInfo;
    constexpr int words = sizeof(T) == 8 ? 2 : 1;  // 64 bits move as two words.
    uint64_t total = 1, srcSpan = 1, dstSpan = 1;
    const bool ascends = std::is_sorted(loops.loopDstStride, loops.loopDstStride + Dim);
    for (int k = 0; k < Dim; ++k) {
        const uint64_t padded = loops.loopLpSize[k] + loops.loopSize[k] + loops.loopRpSize[k];
        TILEFWK_REQUIRE(loops.loopSize[k] >= 1 && Model::Fits(loops.loopSize[k], 20));
        TILEFWK_REQUIRE(Model::Fits(loops.loopSrcStride[k] * words, 40));
        TILEFWK_REQUIRE(Model::Fits(uint64_t(loops.loopDstStride[k]) * words, 20));
        TILEFWK_REQUIRE(!ascends || padded == 1 || loops.loopDstStride[k] >= dstSpan);
        srcSpan += (padded - 1) * loops.loopSrcStride[k];
        dstSpan += (padded - 1) * loops.loopDstStride[k];
        total *= padded;
    }
    TILEFWK_REQUIRE(std::max(srcSpan, dstSpan) * sizeof(T) <= uint64_t(1) << 40);
    dst.buffer->loads.push_back([=] {
        for (uint64_t number = 0; number < total; ++number) {
            uint64_t rest = number, from = 0, to = 0;
            bool isData = true;
            for (int k = 0; k < Dim; ++k) {
                const uint64_t padded = loops.loopLpSize[k] + loops.loopSize[k] + loops.loopRpSize[k];
                const uint64_t index = rest % padded, inData = index - loops.loopLpSize[k];
                rest /= padded;
                isData &= inData < loops.loopSize[k];
                from += inData * loops.loopSrcStride[k];
                to += index * loops.loopDstStride[k];
            }
            const void* value = &params.constantValue;
            if (isData) value = src.address + from * sizeof(T);
            std::memcpy(dst.Bytes(to * sizeof(T), sizeof(T)), value, sizeof(T));
        }
    });
}

// DataCopyPad in normal mode. Its "strides" are gaps: bytes in global memory, blocks in scratch.

struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen;
    std::conditional_t<Model::kIs950, int64_t, uint32_t> srcStride, dstStride;
    uint32_t rsv;
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad;
    uint8_t leftPadding, rightPadding;
    T paddingValue;
};

inline void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction) {
    const bool isLoad = direction == DataCopyMVType::OUT_TO_UB;
    TILEFWK_REQUIRE(Model::kIs950);
    for (uint32_t size : {loops.loop1Size, loops.loop2Size}) {
        TILEFWK_REQUIRE(size >= 1 && Model::Fits(size, 21));
    }
    for (auto [from, to] : {std::pair{loops.loop1SrcStride, loops.loop1DstStride},
                            std::pair{loops.loop2SrcStride, loops.loop2DstStride}}) {
        const uint64_t global = isLoad ? from : to, scratch = isLoad ? to : from;
        TILEFWK_REQUIRE(Model::Fits(global, 40));
        TILEFWK_REQUIRE(Model::Fits(scratch, 21) && scratch % Model::kBlock == 0);
    }
    Model::core.loops[isLoad] = loops;
    Model::core.isLooping[isLoad] = true;
}

inline void ResetLoopModePara(DataCopyMVType direction) {
    const bool isLoad = direction == DataCopyMVType::OUT_TO_UB;
    Model::core.loops[isLoad] = Model::kNoLoops;
    Model::core.isLooping[isLoad] = false;
}

namespace Model {

// The source and destination offset of each row, in bytes.
template <typename T>
std::vector<std::pair<int64_t, int64_t>> Rows(const LocalTensor<T>& local,
                                              const DataCopyExtParams& params, bool isLoad) {
    const int64_t length = params.blockLen;
    const int64_t globalGap = isLoad ? params.srcStride : params.dstStride;
    const int64_t scratchGap = isLoad ? params.dstStride : params.srcStride;
    TILEFWK_REQUIRE(local.IsAligned() && params.rsv == 0);
    TILEFWK_REQUIRE(Fits(params.blockCount, 12) && Fits(length, 21) && length % sizeof(T) == 0);
    TILEFWK_REQUIRE(globalGap >= (isLoad ? -length : 0) && globalGap < int64_t(1) << 40);
    TILEFWK_REQUIRE(Fits(scratchGap, kIs950 ? 16 : 32));
    const int64_t global = length + globalGap, scratch = RoundUp(length) + scratchGap * kBlock;
    const LoopModeParams& loops = core.loops[isLoad];
    std::vector<std::pair<int64_t, int64_t>> rows;
    for (uint64_t b = 0; b < loops.loop2Size; ++b) {
        for (uint64_t a = 0; a < loops.loop1Size; ++a) {
            for (int64_t row = 0; length && row < params.blockCount; ++row) {
                rows.emplace_back(
                    b * loops.loop2SrcStride + a * loops.loop1SrcStride + row * (isLoad ? global : scratch),
                    b * loops.loop2DstStride + a * loops.loop1DstStride + row * (isLoad ? scratch : global));
            }
        }
    }
    std::sort(rows.begin(), rows.end(), [](auto x, auto y) { return x.second < y.second; });
    for (size_t row = 1; row < rows.size(); ++row) {
        TILEFWK_REQUIRE(rows[row].second - rows[row - 1].second >= length);
    }
    return rows;
}

}  // namespace Model

template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad) {
    TILEFWK_REQUIRE(dst.buffer->stores.empty());
    TILEFWK_REQUIRE(pad.leftPadding == 0 && pad.rightPadding == 0);  // All that is modelled.
    dst.buffer->loads.push_back([=, rows = Model::Rows(dst, params, true)] {
        for (auto [from, to] : rows) {
            // The rest of the last block repeats the row's first element.
            uint8_t* row = dst.Bytes(to, Model::RoundUp(params.blockLen));
            std::memcpy(row, src.address + from, params.blockLen);
            for (uint64_t at = params.blockLen; at % Model::kBlock; ++at) row[at] = row[at % sizeof(T)];
        }
    });
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params) {
    TILEFWK_REQUIRE(src.IsSettled() && !src.buffer->vectorWrote && !src.buffer->scalarWrote);
    src.buffer->stores.push_back([=, rows = Model::Rows(src, params, false)] {
        for (auto [from, to] : rows) {
            std::memcpy(dst.address + to, src.Bytes(from, params.blockLen), params.blockLen);
        }
    });
}

// The vector unit.

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;  // Blocks.
};

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& params) {
    TILEFWK_REQUIRE(sizeof(T) <= 4);
    constexpr int columns = sizeof(T) == 4 ? 8 : 16, half = sizeof(T) == 1 ? 16 : 0;
    for (int i = 0; i < 16; ++i) {
        src[i].ReadByVector();
        dst[i].WriteByVector();
    }
    for (int repeat = 0; repeat < params.repeatTimes; ++repeat) {
        const uint64_t step = (params.repeatTimes == 1 ? 1 : repeat) * Model::kBlock;
        for (int row = 0; row < 16; ++row) {
            const uint8_t* from = src[row].Bytes(step * params.srcRepStride, Model::kBlock);
            for (int column = 0; column < columns; ++column) {
                // A column of 32-bit elements fills two blocks.
                const auto& block = dst[sizeof(T) == 4 ? 2 * column + row / 8 : column];
                uint8_t* to = block.Bytes(step * params.dstRepStride, Model::kBlock);
                std::memcpy(to + params.dstHighHalf * half + row % columns * sizeof(T),
                            from + params.srcHighHalf * half + column * sizeof(T), sizeof(T));
            }
        }
    }
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count) {
    TILEFWK_REQUIRE(Model::kIs950 || sizeof(T) == 2 || sizeof(T) == 4);
    TILEFWK_REQUIRE(dst.buffer != src.buffer && base % sizeof(T) == 0);
    src.ReadByVector();
    offsets.ReadByVector();
    dst.WriteByVector();
    for (uint64_t index = 0; index < count; ++index) {
        uint32_t offset;
        std::memcpy(&offset, offsets.Bytes(4 * index, 4), 4);
        TILEFWK_REQUIRE(offset % sizeof(T) == 0);
        std::memcpy(dst.Bytes(index * sizeof(T), sizeof(T)), src.Bytes(uint64_t(base) + offset, sizeof(T)), sizeof(T));
    }
}

template <typename T>
void Duplicate(const LocalTensor<T>& dst, T value, int32_t count) {
    static_assert(sizeof(T) == 2 || sizeof(T) == 4);
    dst.WriteByVector();
    for (int32_t index = 0; index < count; ++index) {
        std::memcpy(dst.Bytes(index * sizeof(T), sizeof(T)), &value, sizeof(T));
    }
}

}  // namespace AscendC

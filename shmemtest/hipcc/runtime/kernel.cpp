/* Runs a kernel: starts its workgroups, and lets their waves take turns in a seeded order. */
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <list>

#include "wave.h"

namespace hipcpu {

constexpr int LONG_TURN = 256, SHORT_TURN = 8; /* in steps */
constexpr int MOST_SLOWNESS = 15;

/* A number below `limit`. They depend on $SHMEMTEST_HIP_SEED and on the device. */
static unsigned draw(unsigned limit)
{
    static std::mt19937 source = [] {
        const char *text = getenv("SHMEMTEST_HIP_SEED");
        const uint64_t seed = text ? strtoull(text, nullptr, 10) : 0;
        std::seed_seq words{uint32_t(seed), uint32_t(seed >> 32), uint32_t(current_device())};
        return std::mt19937(words);
    }();
    return source() % limit;
}

class KernelJob : public Job {
public:
    KernelJob(const KernelCode &code, dim3 grid, dim3 block, void **given, size_t shared_bytes)
        : code(code), grid(grid), block(block), dynamic_shared_bytes(shared_bytes)
    {
        for (size_t i = 0; i < code.argument_bytes.size(); i++) {
            values.emplace_back(new char[code.argument_bytes[i]]);
            arguments.push_back(memcpy(values.back().get(), given[i], code.argument_bytes[i]));
        }
    }

    bool take_turn(Activity &activity) override
    {
        const uint64_t workgroups = uint64_t(grid.x) * grid.y * grid.z;
        while (started < workgroups && resident.size() < PROCESSORS)
            start_workgroup(started++);

        ready.clear();
        for (Workgroup &workgroup : resident)
            for (Wave *wave : workgroup.waves)
                if (!wave->has_exited() && !wave->at_barrier)
                    ready.push_back(wave);
        for (size_t left = ready.size(); left > 0; left--) {
            std::swap(ready[left - 1], ready[draw(left)]);
            Wave &wave = *ready[left - 1];
            if (ready.size() == 1)
                activity |= wave.take_turn(1 + draw(LONG_TURN));
            else if (draw(1 + wave.slowness) == 0)
                activity |= wave.take_turn(1 + draw(draw(2) ? LONG_TURN : SHORT_TURN));
        }

        for (Workgroup &workgroup : resident)
            open_barrier_if_all_have_come(workgroup);
        resident.remove_if(release_if_done);
        return resident.empty() && started == workgroups;
    }

    std::shared_ptr<Job> copy() override
    {
        return kernel_job(code, grid, block, arguments.data(), dynamic_shared_bytes);
    }

private:
    void start_workgroup(uint64_t number)
    {
        const dim3 index(number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y);
        resident.push_back({&code, arguments.data(), index, block, grid, dynamic_shared_bytes});
        Workgroup &workgroup = resident.back();
        for (unsigned thread = 0; thread < block.x * block.y * block.z; thread += wave_size()) {
            workgroup.waves.push_back(Wave::start(workgroup, thread));
            /* Some waves fall well behind, which is when a missing barrier shows. */
            workgroup.waves.back()->slowness = draw(4) == 0 ? draw(1 + MOST_SLOWNESS) : 0;
        }
    }

    /* As on AMD's hardware, a barrier does not wait for waves that have exited. */
    static void open_barrier_if_all_have_come(Workgroup &workgroup)
    {
        int votes = 0;
        for (Wave *wave : workgroup.waves) {
            if (wave->at_barrier)
                votes += wave->barrier_votes;
            else if (!wave->has_exited())
                return;
        }
        for (Wave *wave : workgroup.waves)
            if (wave->at_barrier)
                wave->leave_barrier(votes);
    }

    static bool release_if_done(Workgroup &workgroup)
    {
        for (Wave *wave : workgroup.waves)
            if (!wave->has_exited())
                return false;
        for (Wave *wave : workgroup.waves)
            wave->release();
        return true;
    }

    const KernelCode &code;
    const dim3 grid, block;
    const size_t dynamic_shared_bytes;
    std::vector<std::unique_ptr<char[]>> values;
    std::vector<void *> arguments;
    uint64_t started = 0;
    std::list<Workgroup> resident;
    std::vector<Wave *> ready;
};

std::shared_ptr<Job> kernel_job(const KernelCode &code, dim3 grid, dim3 block, void **arguments,
                                size_t dynamic_shared_bytes)
{
    return std::make_shared<KernelJob>(code, grid, block, arguments, dynamic_shared_bytes);
}

} // namespace hipcpu

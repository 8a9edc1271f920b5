// RLtools' PPO on its own Pendulum, for against_trainers.py. It prints the seconds of training.
// ENVIRONMENTS and UPDATES come from the compiler's command line.

#include <rl_tools/operations/cpu_mux.h>
#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>
#include <rl_tools/nn/operations_cpu_mux.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>
#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>
#include <rl_tools/nn_models/sequential/operations_generic.h>
#include <rl_tools/nn/optimizers/adam/operations_generic.h>
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/config.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>

#include <chrono>
#include <cstdio>

namespace ppo = rl_tools::rl::algorithms::ppo;
namespace environments = rl_tools::rl::environments;
using Device = rl_tools::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Types = rl_tools::numeric_types::Policy<float>;
using Pendulum = environments::Pendulum<environments::pendulum::Specification<float, Index>>;

// Its default networks have two hidden layers of 64, with ReLU.
struct Settings : ppo::loop::core::DefaultParameters<Types, Index, Pendulum> {
    static constexpr Index BATCH_SIZE = 256;
    static constexpr Index N_ENVIRONMENTS = ENVIRONMENTS;
    static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = 4096 / ENVIRONMENTS;
    static constexpr Index EPISODE_STEP_LIMIT = 200;
    // Its loop makes one more update than this.
    static constexpr Index STEP_LIMIT = UPDATES - 1;

    struct PPO_PARAMETERS : ppo::DefaultParameters<Types, Index, BATCH_SIZE> {
        static constexpr Index N_EPOCHS = 2;
        static constexpr float GAMMA = 0.9;
        static constexpr float ACTION_ENTROPY_COEFFICIENT = 0;
        static constexpr float INITIAL_ACTION_STD = 2;
    };
};

using Config = ppo::loop::core::Config<Types, Index, Device::SPEC::RANDOM::ENGINE<>, Pendulum, Settings>;

int main() {
    Device device;
    static Config::State<Config> state;
    rl_tools::malloc(device, state);
    rl_tools::init(device, state, 1);
    auto start = std::chrono::steady_clock::now();
    while (!rl_tools::step(device, state)) {
    }
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", elapsed.count());
    return state.step == UPDATES ? 0 : 1;
}

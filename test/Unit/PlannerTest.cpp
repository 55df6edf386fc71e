#include "Planner/Loads.h"

#include "dtf/Planner/Benchmark.h"
#include "dtf/Planner/Calibration.h"
#include "dtf/Planner/Planner.h"
#include "dtf/Planner/Trace.h"

#include <gtest/gtest.h>

#include <numeric>

namespace dtf::planner {
namespace {

Machine machineOf(int devices, Link link = {}, double memory = HUGE_VAL) {
  Machine machine;
  for (int from = 0; from < devices; ++from) {
    machine.devices.push_back({strCat("d", from), 0, 0, memory});
    for (int to = 0; to < devices; ++to)
      machine.links.push_back(from == to ? Link() : link);
  }
  return machine;
}

/// Each node is a group, and makes the value of its own number.
struct Sketch : Graph {
  explicit Sketch(int devices) {
    deviceSets.emplace_back(devices);
    std::iota(deviceSets[0].begin(), deviceSets[0].end(), 0);
  }

  NodeId add(float seconds, double bytes, std::vector<ValueId> inputs = {}) {
    auto id = static_cast<NodeId>(nodes.size());
    nodes.push_back({strCat("n", id), id, {seconds}, std::move(inputs)});
    values.push_back({id, bytes, 1, bytes});
    groups.push_back(0);
    return id;
  }

  void addChain(int length, double bytes) {
    for (NodeId last = add(1, bytes); --length > 0;)
      last = add(1, bytes, {last});
  }
};

Sketch randomSketch(Random &random, int nodes, int devices) {
  Sketch graph(devices);
  for (int node = 0; node < nodes; ++node) {
    std::vector<ValueId> inputs;
    for (int count = node > 0 ? random.below(3) : 0; count > 0; --count)
      inputs.push_back(random.below(node));
    graph.add(static_cast<float>(1 + random.below(8)), random.below(4), inputs);
  }
  return graph;
}

size_t devicesIn(const Plan &plan) {
  return std::ranges::count(plan.prediction.devices, true, &Prediction::Usage::isUsed);
}

TEST(Simulator, TransfersShareTheirSendersLink) {
  Sketch graph(3);
  NodeId source = graph.add(1, 20);
  graph.add(3, 0, {source});
  graph.add(3, 0, {source});
  Prediction prediction =
      simulate(graph, machineOf(3, {.bandwidth = 10, .latency = 0.5}), {0, 1, 2});
  EXPECT_DOUBLE_EQ(prediction.latency, 1 + 2 + 2 + 0.5 + 3);
  ASSERT_EQ(prediction.criticalPath.size(), 2);
  EXPECT_EQ(prediction.criticalPath[1].node, 2);
  EXPECT_EQ(prediction.criticalPath[1].awaited, source);
  EXPECT_DOUBLE_EQ(prediction.devices[0].linkSeconds, 4);
}

TEST(Simulator, CopyingDelaysTheWorkBesideIt) {
  Sketch graph(2);
  graph.add(0, 0, {graph.add(1, 10)});
  graph.add(5, 0);
  EXPECT_DOUBLE_EQ(simulate(graph, machineOf(2, {.secondsPerByte = 0.1}), {0, 1, 1}).latency,
                   5 + 1);
}

TEST(Simulator, MemoryLastsUntilTheLastViewIsUsed) {
  Sketch graph(1);
  NodeId view = graph.add(1, 100, {graph.add(1, 100)});
  graph.values[view].storage = Value::Storage::Borrowed;
  graph.values[view].views = 0;
  graph.add(1, 60, {graph.add(1, 30, {view})});
  graph.residents.push_back({"weights", 0, 7});
  Machine machine = machineOf(1);
  EXPECT_EQ(simulate(graph, machine, {0, 0, 0, 0}).devices[0].peakBytes, 137);
  std::vector<std::pair<std::string, double>> largest{{"n0", 100}, {"n2", 30}, {"weights", 7}};
  EXPECT_EQ(tensorsAtPeak(graph, machine, {0, 0, 0, 0}, 0), largest);
}

TEST(Simulator, StepsOverlapUnlessOneWaitsForTheLast) {
  Sketch graph(2);
  graph.addChain(3, 0);
  EXPECT_DOUBLE_EQ(simulate(graph, machineOf(2), {0, 1, 0}, 1).period, 3);
  EXPECT_DOUBLE_EQ(simulate(graph, machineOf(2), {0, 1, 0}, 3).period, 2);
  graph.carried.emplace_back(2, 0);
  EXPECT_DOUBLE_EQ(simulate(graph, machineOf(2), {0, 1, 0}, 3).period, 3);
}

TEST(Loads, AgreeWithTheSimulatorAfterAnyMoves) {
  Random random;
  for (int seed = 0; seed < 20; ++seed) {
    Sketch graph = randomSketch(random, 20, 4);
    Machine machine = machineOf(4, {seed % 3 == 0 ? 0.1 : 2, 1, 0.5, 0.25});
    machine.broadcasts = seed % 2 == 0;
    Units units(graph, machine);
    Loads loads(units, Assignment(units.size()));
    for (int move = 0; move < 100; ++move)
      loads.move(random.below(units.size()), random.below(4));
    EXPECT_NEAR(
        loads.balance(std::vector(4, HUGE_VAL)).bottleneck,
        simulate(graph, machine, units.placementOf(loads.assignment()), kUnboundedSteps).period,
        1e-9);
  }
}

TEST(Stages, AreTheBestContiguousSplitOfTheirOrder) {
  Random random;
  Machine machine = machineOf(3, {.secondsPerByte = 1});
  machine.broadcasts = true;
  std::vector<double> room(3, HUGE_VAL);
  for (int seed = 0; seed < 30; ++seed) {
    Sketch graph = randomSketch(random, 10, 3);
    Units units(graph, machine);
    Order order = seed % 2 == 0 ? depthFirstOrder(units, random) : growingOrder(units, random);
    double best = HUGE_VAL;
    for (size_t first = 0; first <= order.size(); ++first) {
      for (size_t second = first; second <= order.size(); ++second) {
        Assignment split(units.size());
        for (size_t position = 0; position < order.size(); ++position)
          split[order[position]] = (position >= first) + (position >= second);
        best = std::min(best, balanceOf(units, split, room).bottleneck);
      }
    }
    Assignment stages = splitIntoStages(units, order, graph.deviceSets[0], room, Goal::Bottleneck);
    EXPECT_DOUBLE_EQ(balanceOf(units, stages, room).bottleneck, best) << seed;
  }
}

TEST(Planner, ComesCloseToTryingEveryPlacement) {
  constexpr int nodes = 7;
  Random random;
  Machine machine = machineOf(2, {2, 0.5, 0.25});
  for (int seed = 0; seed < 12; ++seed) {
    Sketch graph = randomSketch(random, nodes, 2);
    int steps = seed % 2 == 0 ? 1 : kUnboundedSteps;
    double best = HUGE_VAL;
    for (int bits = 0; bits < 1 << nodes; ++bits) {
      Placement placement;
      for (int node = 0; node < nodes; ++node)
        placement.push_back((bits >> node) & 1);
      best = std::min(best, simulate(graph, machine, placement, steps).period);
    }
    Plan found = plan(graph, machine, steps);
    EXPECT_LE(found.prediction.period, 1.05 * best) << seed;
    EXPECT_EQ(found.placement, plan(graph, machine, steps).placement);
  }
}

TEST(Planner, UsesADeviceOnlyWhereThatIsFaster) {
  Sketch graph(3);
  graph.addChain(6, 10);
  EXPECT_EQ(devicesIn(plan(graph, machineOf(3, {100, 0.1}), 1)), 1);
  EXPECT_EQ(devicesIn(plan(graph, machineOf(3, {100, 0.1}), 4)), 3);
  EXPECT_EQ(devicesIn(plan(graph, machineOf(3, {1, 0.1}), 4)), 1);
}

TEST(Planner, KeepsToPinsAndCapsOrSaysWhatIsMissing) {
  Sketch graph(3);
  graph.addChain(6, 1);
  for (GroupId group = 0; group < 6; ++group)
    graph.residents.push_back({strCat("w", group), group, 100.0 + group});
  graph.deviceSets.push_back({2});
  graph.groups[0] = 1;
  Machine machine = machineOf(3, {1, 1}, 250);
  Plan found = plan(graph, machine, 1);
  EXPECT_EQ(overflowOf(found.prediction, machine), 0);
  EXPECT_EQ(found.placement[0], 2);

  graph.residents[3].bytes = 1000;
  std::vector<std::string> lines = explainOverflow(graph, machine, plan(graph, machine, 1));
  EXPECT_NE(lines.at(1).find("but has 250 bytes; its largest tensors are w3 (1000 B)"),
            std::string::npos)
      << lines[1];
}

TEST(CostModel, TakesTheMostExactLink) {
  Result<Cluster> cluster = Cluster::parse(R"({
    "ps": [{"links": {"*": {"bandwidth": 10}, "worker:1": {"bandwidth": 30}}}],
    "worker": [{"links": {"*": {"bandwidth": 20}}, "memory": "2K", "speeds": {"cpu": {"flops": 5}}},
               {"links": {"worker": {"bandwidth": 40, "latency": 2}}}]})");
  ASSERT_TRUE(cluster.ok()) << cluster.status().message();
  EXPECT_EQ(Cluster::parse(cluster->json())->tasks(), cluster->tasks());
  CostModel model(*cluster, {"worker", 0});
  EXPECT_EQ(model.machine().link(1, 0).bandwidth, 10);
  EXPECT_EQ(model.machine().link(2, 0).bandwidth, 30);
  EXPECT_EQ(model.machine().link(1, 2).secondsFor(80), 4);
  EXPECT_EQ(model.machine().devices[1].memory, 2048);
  EXPECT_DOUBLE_EQ(model.secondsFor({.flops = 15}, 1), 3);
}

TEST(CostModel, RefusesFaultyDescriptions) {
  for (auto [task, words] :
       {std::pair(R"({"memory": "lots"})", "memory: expected a number of bytes"),
        {R"({"speeds": {"tpu": {}}})", "not of 'tpu'"},
        {R"({"speeds": {"cpu": {"flop": 1}}})", "unknown figure 'flop'"},
        {R"({"speeds": {"cpu": {"flops": 0}}})", "'flops' must be a number from 1"},
        {R"({"links": {"*": {"latency": -1}}})", "must be a number of seconds"},
        {R"({"links": {"*": 5}})", "links '*': expected an object"},
        {R"({"links": []})", "'links' must be an object"},
        {R"({"links": {"worker:1": {}}})", "has a link to 'worker:1'"}}) {
    std::string message = Cluster::parse(strCat(R"({"worker": [)", task, "]}")).status().message();
    EXPECT_NE(message.find(words), std::string::npos) << message;
  }
}

TEST(Trace, GivesEachNodesTimeInAStep) {
  auto event = [](const char *node, int microseconds) {
    return strCat(R"({"cat": "kernel", "args": {"node": ")", node, R"( on /cpu:0"}, "dur": )",
                  microseconds, "}");
  };
  std::vector<std::string> events{event("'a' (f:1:1)", 10), event("'a' (f:1:1)", 900),
                                  event("'a' (f:1:1)", 12)};
  events.insert(events.end(), 6, event("'in a loop'", 5));
  Result<Measurements> measured =
      parseTrace(strCat(R"({"otherData": {"steps": 3}, "traceEvents": [)", strJoin(events), "]}"));
  ASSERT_TRUE(measured.ok()) << measured.status().message();
  EXPECT_DOUBLE_EQ(measured->at("'a'").seconds, 12e-6);
  EXPECT_DOUBLE_EQ(measured->at("'in a loop'").seconds, 10e-6);
  EXPECT_FALSE(parseTrace("[]").ok());
}

TEST(Benchmark, KeepsColoursTogetherAndUnsupportedNodesOnACpu) {
  auto instance = [](const char *edges) {
    auto node = [](int id, const char *more) {
      return strCat(R"({"cpuLatency": 3, "fpgaLatency": 1, "size": 1, "id": )", id, ", ", more,
                    "}");
    };
    return planBenchmarkInstance(strCat(
        R"({"maxCPUs": 1, "maxFPGAs": 1, "maxSizePerFPGA": 2, "nodes": [)",
        node(7, R"("supportedOnFpga": true, "colorClass": 1)"), ",",
        node(8, R"("supportedOnFpga": false)"), ",",
        node(9, R"("supportedOnFpga": true, "colorClass": 1)"), R"(], "edges": [)", edges, "]}"));
  };
  EXPECT_EQ(*instance(R"({"sourceId": 7, "destId": 8, "cost": 1.5})"),
            R"({"cpus":[{"nodes":[8]}],"fpgas":[{"nodes":[7,9]}],"maxLoad":3.5})"
            "\n");
  EXPECT_EQ(instance(R"({"sourceId": 7, "destId": 7, "cost": 1})").status().message(),
            "the edges form a cycle");
  EXPECT_TRUE(instance(R"({"sourceId": 1, "destId": 7, "cost": 1})")
                  .status()
                  .message()
                  .ends_with("no such node"));
  EXPECT_TRUE(instance("{}").status().message().starts_with("not an instance"));
}

TEST(Simulator, AResultTakesOverOnlyASpentInput) {
  Sketch graph(1);
  NodeId first = graph.add(1, 100), second = graph.add(1, 100, {first});
  auto peak = [&] {
    return simulate(graph, machineOf(1), Placement(graph.groups.size())).devices[0].peakBytes;
  };
  EXPECT_EQ(peak(), 200);
  graph.values[second].overwrites = first;
  EXPECT_EQ(peak(), 100);
  graph.add(1, 0, {first, second});
  EXPECT_EQ(peak(), 200);
}

TEST(Simulator, WhatIsSentToADelayedDevicePilesUp) {
  Sketch graph(2);
  Placement placement;
  for (int pair = 0; pair < 3; ++pair) {
    graph.add(1, 0, {graph.add(2, 100)});
    placement.insert(placement.end(), {0, 1});
  }
  EXPECT_EQ(simulate(graph, machineOf(2), placement).devices[1].peakBytes, 100);
  EXPECT_EQ(peaksUnderDelays(graph, machineOf(2), placement, 1)[1], 300);
}

TEST(Calibration, AFittedRateGivesTheMeasuredTime) {
  Speed speed = Speed::of({}, "CPU");
  Work work{.flops = 1e9, .bytes = 1e6, .launches = 3};
  fitRate(speed, &Speed::flops, work, 0.25);
  EXPECT_NEAR(speed.secondsFor(work), 0.25, 1e-9);
  TaskSpec described{.speeds = {{"cpu", figuresOf(speed)}}};
  EXPECT_NEAR(Speed::of(described, "CPU").secondsFor(work), 0.25, 1e-3);
}

TEST(Calibration, LevelsOnlyAlikeTasksOfOneHost) {
  auto measured = [](std::string address, double flops, double overhead) {
    return TaskSpec{.address = std::move(address),
                    .speeds = {{"cpu", {{"flops", flops}, {"overhead", overhead}}}}};
  };
  std::vector tasks{measured("a:1", 100, 1), measured("a:2", 110, 2), measured("a:3", 50, 3),
                    measured("b:1", 105, 4)};
  levelAlike(tasks);
  EXPECT_EQ(tasks, (std::vector{measured("a:1", 110, 1), measured("a:2", 110, 1),
                                measured("a:3", 50, 3), measured("b:1", 105, 4)}));
}

} // namespace
} // namespace dtf::planner

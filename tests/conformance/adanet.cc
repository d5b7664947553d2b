// Replays the groups of adanet.json that need no training.
#include "adagrow/devices.h"
#include "adagrow/strategy.h"
#include "cluster/round_robin.h"
#include "search/selection.h"
#include "search/stepwise/moving_average.h"
#include "tests/conformance/adanet_cases.h"

namespace adagrow::conformance {
namespace {

void ReplayMovingAverage(const Json& test_case, CaseChecker& checker) {
  MovingAverage average(test_case.at("decay"));
  Json values = Json::array();
  for (const Json& loss : test_case.at("losses")) {
    average.Add(ParseRecordedNumber(loss));
    values.push_back(average.value());
  }
  checker.ExpectNear("the average", values, test_case.at("expected"));
}

void ReplaySelection(const Json& test_case, CaseChecker& checker) {
  std::vector<double> scores;
  for (const Json& score : test_case.at("scores")) scores.push_back(ParseRecordedNumber(score));
  const bool must_grow = test_case.at("force_grow") && test_case.at("iteration") > 0;
  const auto best =
      FindBestIndex(scores, ParseRecordedEnum<Objective>(test_case.at("objective")), !must_grow);
  checker.ExpectEqual("the best index", best ? Json(*best) : Json("error"),
                      test_case.at("expected"));
}

void ReplayRoundRobin(const Json& test_case, CaseChecker& checker) {
  Json roles = Json::array();
  for (size_t worker = 0; worker < test_case.at("workers"); ++worker) {
    const WorkerRole role =
        GetRoundRobinRole(worker, test_case.at("workers"), test_case.at("subnetworks"),
                          test_case.at("drop_remainder"));
    roles.push_back(
        {role.builds_ensemble ? 1 : 0, role.subnetwork_indices, role.trains_subnetworks ? 1 : 0});
  }
  checker.ExpectEqual("the roles", roles, test_case.at("expected"));
}

void ReplayHashPlacement(const Json& test_case, CaseChecker& checker) {
  Json servers = Json::array();
  for (const Json& name : test_case.at("names"))
    servers.push_back(HashStrategy(test_case.at("servers"))({.name = name}));
  checker.ExpectEqual("the servers", servers, test_case.at("expected"));
}

void ReplayDedicatedServers(const Json& test_case, CaseChecker& checker) {
  const size_t subnetwork_count = test_case.at("subnetworks");
  std::vector<std::vector<size_t>> servers(subnetwork_count);
  for (size_t i = 0; i < subnetwork_count; ++i) {
    for (const Json& name : test_case.at("names"))
      servers[i].push_back(
          SelectDedicatedServer(name, i, subnetwork_count, test_case.at("servers")));
  }
  checker.ExpectEqual("the servers", servers, test_case.at("expected"));
}

void ReplayStrategies(const Json& test_case, CaseChecker& checker) {
  const std::vector<std::string> names = test_case.at("new");
  Ensemble previous;
  for (const Json& name : test_case.at("previous")) {
    previous.members.push_back(std::make_shared<Member>(Member{.builder_name = name}));
  }
  Json proposals = Json::array();
  for (const auto& strategy : ParseStrategies(test_case.at("strategies"))) {
    for (const Proposal& proposal : strategy->Propose(names, previous)) {
      Json entry = {{"name", proposal.name}, {"new", Json::array()}, {"previous", Json::array()}};
      for (const size_t b : proposal.new_builders) entry["new"].push_back(names.at(b));
      for (const size_t j : proposal.kept_members)
        entry["previous"].push_back(previous.members.at(j)->builder_name);
      proposals.push_back(entry);
    }
  }
  checker.ExpectEqual("the proposals", proposals, test_case.at("expected"));
}

}  // namespace

CaseGroups GetAdanetGroups() {
  return {{"mixture", ReplayMixture},
          {"mean", ReplayMean},
          {"ema", ReplayMovingAverage},
          {"selection", ReplaySelection},
          {"strategies", ReplayStrategies},
          {"round_robin", ReplayRoundRobin},
          {"hash_placement", ReplayHashPlacement},
          {"dedicated_servers", ReplayDedicatedServers},
          {"end_to_end", ReplaySearch}};
}

}  // namespace adagrow::conformance

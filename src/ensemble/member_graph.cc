#include "ensemble/member_graph.h"

#include <set>

#include "support/text.h"
#include "support/throw_input_error.h"

namespace adagrow {
namespace {

void VisitInPostOrder(const Members& members, std::set<const Member*>& visited, Members& order) {
  for (const auto& member : members) {
    if (!visited.insert(member.get()).second) continue;
    VisitInPostOrder(member->parents, visited, order);
    order.push_back(member);
  }
}

}  // namespace

Value Member::RequireValue(const std::string& value) const {
  if (const auto found = network->FindValue(value)) return *found;
  std::vector<std::string> names;
  for (const auto& exposed : network->exposed_values()) names.push_back(exposed.first);
  for (const Network::Node& node : network->nodes()) names.push_back(node.name);
  ThrowInputError("member {} has no value {}; expected one of {}", Quote(name), Quote(value),
                  QuoteList(names));
}

Value Member::LinkInto(Network& reader, const std::string& value) const {
  return reader.AddLink({name, value}, network->GetWidth(RequireValue(value)));
}

Members CollectWithAncestors(const Members& roots) {
  std::set<const Member*> visited;
  Members order;
  VisitInPostOrder(roots, visited, order);
  return order;
}

Members FindParents(const Network& network, const Members& candidates) {
  Members parents;
  for (const Network::Node& node : network.nodes()) {
    if (node.layer) continue;
    const Link& link = network.links()[parents.size()];
    const auto parent = std::ranges::find(candidates, link.member, &Member::name);
    if (parent == candidates.end()) {
      ThrowInputError("a network reads {}, but {} is not a member of the ensemble",
                      Quote(node.name), Quote(link.member));
    }
    const size_t parent_width = (*parent)->network->GetWidth((*parent)->RequireValue(link.value));
    if (parent_width != node.width) {
      ThrowInputError("a network reads {} with width {}; expected {}, its width in the ensemble",
                      Quote(node.name), node.width, parent_width);
    }
    parents.push_back(*parent);
  }
  return parents;
}

std::vector<std::string> GetLastLayerNames(const Head& head) {
  std::vector<std::string> names;
  for (const HeadPart& part : head.parts()) {
    names.push_back(GetLastLayerName(head.is_multi() ? part.name : ""));
  }
  return names;
}

}  // namespace adagrow

#include "kernels/regex/graph.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "kernels/regex/context.h"
#include "kernels/regex/obstacles.h"

namespace warpstring {
namespace {

constexpr int64_t kMaxEffort = 4 << 20;

// Writes the regex out as Thompson's automaton, and then follows its empty steps.
class GraphBuilder {
 public:
  explicit GraphBuilder(int64_t effort) : effort_(effort) {}

  int64_t effort_left() const { return effort_; }

  bool Build(const RegexNode& root, RegexGraph& graph) {
    const uint32_t start = Emit(root, Add({.kind = Step::kPlace, .value = Edge::kAccept}));
    if (!fits()) return false;
    visited_.assign(steps_.size(), 0);
    AddEdges(start, graph.first_edges, graph.first_tag_lists);
    for (const auto& [runes, next] : places_) {
      if (!fits()) return false;
      RegexGraph::Place& place = graph.places.emplace_back(RegexGraph::Place{.runes = runes});
      AddEdges(next, place.edges, place.tag_lists);
    }
    graph.tags = std::move(tags_);
    return true;
  }

 private:
  struct Step {
    enum Kind : uint8_t { kPlace, kFork, kCondition, kTag } kind;
    uint32_t value;  // The place, the preferred step, the condition or the bound of a group.
    uint32_t next = 0;
  };

  // A step or a place, and the list of tags on the way there.
  struct Arrival {
    uint32_t target;
    uint32_t tags;
  };

  bool fits() const { return effort_ > 0 && std::ssize(places_) <= RegexGraph::kMaxPlaces; }

  uint32_t Add(const Step& step) {
    steps_.push_back(step);
    return steps_.size() - 1;
  }

  static Step Fork(bool greedy, uint32_t more, uint32_t done) {
    return {Step::kFork, greedy ? more : done, greedy ? done : more};
  }

  // Returns the first step of the node, whose paths go on to `next`.
  uint32_t Emit(const RegexNode& node, uint32_t next) {
    effort_ -= 16 * (1 + node.group_count);
    if (!fits()) return next;
    const auto add_tags = [&](uint32_t side, uint32_t step) {
      for (uint32_t i = 0; i < node.group_count; ++i) {
        step = Add({Step::kTag, 2 * (node.first_group + i) + side, step});
      }
      return step;
    };
    return add_tags(0, EmitContent(node, add_tags(1, next)));
  }

  uint32_t EmitContent(const RegexNode& node, uint32_t next) {
    switch (node.kind) {
      case RegexNode::kRunes:
        places_.emplace_back(node.value, next);
        return Add({.kind = Step::kPlace, .value = static_cast<uint32_t>(places_.size() - 1)});
      case RegexNode::kCondition:
        return Add({Step::kCondition, node.value, next});
      case RegexNode::kRepeat:
        return EmitRepeat(node, next);
      case RegexNode::kChoice: {
        uint32_t later = Emit(node.children.back(), next);
        for (auto child = node.children.rbegin() + 1; child != node.children.rend(); ++child) {
          later = Add({Step::kFork, Emit(*child, next), later});
        }
        return later;
      }
      default:
        for (const RegexNode& child : std::views::reverse(node.children)) next = Emit(child, next);
        return next;
    }
  }

  // As in RE2: `x{2,4}` is `xx(x(x)?)?`, `x{2,}` is `xx+`, and `x*` is `(x+)?`.
  uint32_t EmitRepeat(const RegexNode& node, uint32_t done) {
    const RegexNode& body = node.children.front();
    uint32_t first = done;
    int copies = node.min;
    if (node.max == RegexNode::kUnbounded) {
      const uint32_t loop = Add({});
      first = Emit(body, loop);
      steps_[loop] = Fork(node.greedy, first, done);
      if (copies-- == 0) first = Add(steps_[loop]);
    }
    for (int i = node.min; i < node.max && fits(); ++i) {
      first = Add(Fork(node.greedy, Emit(body, first), done));
    }
    for (int i = 0; i < copies && fits(); ++i) first = Emit(body, first);
    return first;
  }

  // The places that `start` reaches in a context, best first. Narrows `alike` to the contexts that
  // agree with this one on every condition met.
  std::vector<Arrival> Reach(uint32_t start, uint32_t context, uint32_t& alike) {
    std::vector<Arrival> reached;
    ++visit_;
    for (pending_.assign(1, {start, 0}); !pending_.empty(); --effort_) {
      const auto [index, tags] = pending_.back();
      pending_.pop_back();
      if (std::exchange(visited_[index], visit_) == visit_) continue;
      const Step& step = steps_[index];
      if (step.kind == Step::kPlace) {
        reached.push_back({step.value, tags});
      } else if (step.kind == Step::kFork) {
        pending_.insert(pending_.end(), {{step.next, tags}, {step.value, tags}});
      } else if (step.kind == Step::kTag) {
        pending_.push_back({step.next, static_cast<uint32_t>(tags_.size())});
        tags_.push_back({step.value, tags});
        effort_ -= 2;  // For its memory.
      } else if (Holds(step.value, context)) {
        alike &= step.value;
        pending_.push_back({step.next, tags});
      } else {
        alike &= ~step.value;
      }
    }
    return reached;
  }

  void AddEdges(uint32_t start, std::vector<Edge>& edges, std::vector<uint32_t>& tag_lists) {
    for (uint32_t left = kAlways; left != 0;) {
      uint32_t alike = left;
      const std::vector<Arrival> reached = Reach(start, LowestOne(left), alike);
      for (const auto [place, tags] : reached) {
        edges.push_back({static_cast<uint16_t>(alike), static_cast<uint16_t>(place)});
        tag_lists.push_back(tags);
        if (place == Edge::kAccept) break;  // Whatever comes later would lose to it.
      }
      left &= ~alike;
    }
  }

  int64_t effort_;
  std::vector<Step> steps_;
  std::vector<std::pair<uint32_t, uint32_t>> places_;  // The class, and the next step.
  std::vector<uint32_t> visited_;
  uint32_t visit_ = 0;
  std::vector<Arrival> pending_;
  std::vector<Tag> tags_ = {Tag()};
};

}  // namespace

RegexGraph BuildGraph(RegexSyntax syntax, int64_t& budget) {
  RegexGraph graph = {.obstacle = FindObstacle(syntax)};
  if (!graph.obstacle.empty()) return graph;
  const int64_t allowed = std::min(budget, kMaxEffort);
  GraphBuilder builder(allowed);
  const bool built = builder.Build(syntax.root, graph);
  budget -= allowed - builder.effort_left();
  if (!built) return {.obstacle = kTooLargeForGpu};
  graph.classes = std::move(syntax.classes);
  return graph;
}

bool IsAnchored(const RegexGraph& graph) {
  constexpr uint32_t kLater = ConditionWhere([](uint32_t l, uint32_t) { return l != kRowEdge; });
  return std::ranges::all_of(graph.first_edges,
                             [](Edge edge) { return (edge.condition & kLater) == 0; });
}

uint32_t LongestShortMatch(const RegexGraph& graph) {
  constexpr uint32_t kEndless = 1 << 20;
  // Only a loop has an edge to a place that comes later here, and so is still endless.
  std::vector<uint32_t> depths(graph.places.size(), kEndless);
  const auto depth_after = [&](const std::vector<Edge>& edges) {
    uint32_t deepest = 0;
    uint32_t accepting = 0;
    for (const Edge edge : edges) {
      if (edge.place == Edge::kAccept) {
        accepting |= edge.condition;
      } else {
        deepest = std::max(deepest, depths[edge.place]);
      }
    }
    return accepting == kAlways ? 0 : deepest;
  };
  for (size_t place = 0; place < depths.size(); ++place) {
    depths[place] = 1 + depth_after(graph.places[place].edges);
  }
  const uint32_t longest = depth_after(graph.first_edges);
  return longest < kEndless ? longest : 0;
}

}  // namespace warpstring

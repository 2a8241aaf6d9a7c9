// A Zerg AI module that mines, and builds a fixed order of buildings where the model "starcraft" suggests.
#include <BWAPI.h>

#include <deque>

#include "playsmith/bwapi_adapter.h"

namespace {

using BWAPI::Broodwar;
namespace UnitTypes = BWAPI::UnitTypes;

class ExampleBot : public BWAPI::AIModule {
 public:
  void onStart() override {
    if (Broodwar->isReplay()) return;  // self() is null in a replay.
    playsmith::PlacerOptions options;
    options.model = "starcraft";
    placer_.emplace(*BWAPI::BroodwarPtr, options);
    build_order_ = {UnitTypes::Zerg_Spawning_Pool, UnitTypes::Zerg_Extractor, UnitTypes::Zerg_Hatchery,
                    UnitTypes::Zerg_Creep_Colony, UnitTypes::Zerg_Evolution_Chamber};
    builder_ = nullptr;
  }

  void onEnd(bool) override {
    pending_query_.reset();
    placer_.reset();
  }

  void onUnitDestroy(BWAPI::Unit unit) override {
    if (placer_) placer_->RemoveUnit(unit);
  }

  void onFrame() override {
    if (!placer_) return;
    placer_->UpdateState();
    ManageEconomy();
    if (builder_) {
      FollowBuilder();
    } else if (pending_query_) {
      if (const playsmith::Result* result = pending_query_->PollResult()) DispatchBuilder(*result);
    } else if (!build_order_.empty() && Broodwar->self()->minerals() >= build_order_.front().mineralPrice()) {
      pending_query_ = placer_->SubmitQuery(build_order_.front());
    }
  }

 private:
  static constexpr int kBuildTimeoutFrames = 1000;

  void ManageEconomy() {
    for (BWAPI::Unit unit : Broodwar->self()->getUnits()) {
      if (unit->getType().isWorker() && unit->isIdle() && unit != builder_) {
        if (BWAPI::Unit mineral = unit->getClosestUnit(BWAPI::Filter::IsMineralField)) unit->gather(mineral);
      } else if (unit->getType() == UnitTypes::Zerg_Larva && !builder_ && !pending_query_) {
        unit->morph(UnitTypes::Zerg_Drone);
      }
    }
  }

  void DispatchBuilder(const playsmith::Result& result) {
    if (result.tiles.empty()) Broodwar << "Using BWAPI's placement: " << result.message << std::endl;
    const BWAPI::Position base(Broodwar->self()->getStartLocation());
    builder_ = Broodwar->getClosestUnit(base, BWAPI::Filter::IsWorker && BWAPI::Filter::IsOwned);
    if (builder_) tile_ = placer_->ChooseTile(result, build_order_.front(), builder_);
    dispatch_frame_ = Broodwar->getFrameCount();
    pending_query_.reset();
  }

  void FollowBuilder() {
    const BWAPI::UnitType type = build_order_.front();
    const bool has_started =
        tile_.isValid() && !Broodwar->getUnitsOnTile(tile_, BWAPI::Filter::GetType == type).empty();
    if (has_started) build_order_.pop_front();
    const int elapsed_frames = Broodwar->getFrameCount() - dispatch_frame_;
    if (has_started || !builder_->exists() || !tile_.isValid() || elapsed_frames > kBuildTimeoutFrames) {
      builder_ = nullptr;
    } else if (elapsed_frames % 24 == 1 && !builder_->isConstructing() && !builder_->build(type, tile_)) {
      // The game refuses to build on unexplored tiles.
      builder_->move(BWAPI::Position(tile_) + BWAPI::Position(type.tileSize()) / 2);
    }
  }

  std::optional<playsmith::BwapiPlacer> placer_;
  std::optional<playsmith::PendingQuery> pending_query_;
  std::deque<BWAPI::UnitType> build_order_;
  BWAPI::Unit builder_ = nullptr;
  BWAPI::TilePosition tile_;
  int dispatch_frame_ = 0;
};

}  // namespace

#ifdef _WIN32
#define BOT_EXPORT extern "C" __declspec(dllexport)
#else
#define BOT_EXPORT extern "C"
#endif

BOT_EXPORT void gameInit(BWAPI::Game* game) { BWAPI::BroodwarPtr = game; }
BOT_EXPORT BWAPI::AIModule* newAIModule() { return new ExampleBot(); }

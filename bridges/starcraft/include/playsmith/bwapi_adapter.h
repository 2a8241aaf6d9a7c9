// Reads the map and the state from BWAPI. Call every method on the game's thread.
#pragma once

#include <BWAPI.h>

#include "playsmith/building_placer.h"
#include "playsmith/state_tracker.h"

namespace playsmith {

class BwapiPlacer {
 public:
  // Construct it in onStart.
  BwapiPlacer(BWAPI::Game& game, PlacerOptions options)
      : game_(game),
        tracker_(game.mapWidth(), game.mapHeight(), ConvertTile(game.self()->getStartLocation())),
        placer_(std::move(options), ReadMap(game)) {
    UpdateState();
  }

  // Call it in onFrame, before any query.
  void UpdateState() {
    tracker_.RefreshCreep([this](int x, int y, bool had_creep) {
      return game_.hasCreep(x, y) || (had_creep && !game_.isVisible(x, y));
    });
    const BWAPI::Player enemy = game_.enemy();
    tracker_.BeginFrame(game_.getFrameCount(),
                        enemy ? ConvertRaceId(enemy->getRace().getID()) : Race::kUnknown);
    for (BWAPI::Unit unit : game_.getAllUnits()) {
      const int unit_id = unit->getType().getID();
      if (!OccupiesTiles(unit_id) || unit->isLifted()) continue;
      if (unit->getPlayer()->isNeutral() && !IsAddon(unit_id)) continue;
      const bool is_foreign = unit->getPlayer() != game_.self();
      tracker_.AddBuilding(
          unit->getID(), {unit_id, ConvertTile(unit->getTilePosition()), unit->isCompleted(), 0, is_foreign});
    }
    tracker_.EndFrame([this](Tile tile) { return game_.isVisible(tile.x, tile.y); });
  }

  // Call it in onUnitDestroy.
  void RemoveUnit(BWAPI::Unit unit) {
    const BWAPI::UnitType type = unit->getInitialType();
    if (game_.getStaticNeutralUnits().contains(unit) && OccupiesTiles(type.getID()) &&
        type != BWAPI::UnitTypes::Resource_Vespene_Geyser) {
      tracker_.RemoveNeutralUnit(ConvertTile(unit->getInitialTilePosition()));
    }
  }

  // Pass `builder` if it has been sent to where the building should roughly go.
  PendingQuery SubmitQuery(BWAPI::UnitType type, Query query = {}, BWAPI::Unit builder = nullptr) {
    GameState state = tracker_.GetState();
    if (builder) {
      const BWAPI::Position target =
          builder->isMoving() ? builder->getTargetPosition() : builder->getPosition();
      state.builder = Builder{target.x, target.y, builder->getLastCommandFrame()};
    }
    query.unit_id = type.getID();
    return placer_.SubmitQuery(std::move(state), std::move(query));
  }

  // Returns the best tile that is still free, or else BWAPI's own choice, which may be TilePositions::None.
  BWAPI::TilePosition ChooseTile(const Result& result, BWAPI::UnitType type, BWAPI::Unit builder) const {
    for (const BuildTile& item : result.tiles) {
      const BWAPI::TilePosition tile(item.tile.x, item.tile.y);
      if (game_.canBuildHere(tile, type, builder)) return tile;
    }
    return game_.getBuildLocation(type, game_.self()->getStartLocation());
  }

 private:
  static Tile ConvertTile(BWAPI::TilePosition tile) { return {tile.x, tile.y}; }

  static Map ReadMap(BWAPI::Game& game) {
    Map map = CreateMap(
        game.mapWidth(), game.mapHeight(), [&](int x, int y) { return game.isBuildable(x, y); },
        [&](int x, int y) { return game.getGroundHeight(x, y); },
        [&](int x, int y) { return game.isWalkable(x, y); });
    for (BWAPI::TilePosition tile : game.getStartLocations())
      map.start_locations.push_back(ConvertTile(tile));
    for (BWAPI::Unit unit : game.getStaticNeutralUnits()) {
      const int unit_id = unit->getInitialType().getID();
      if (OccupiesTiles(unit_id))
        map.neutral_units.push_back({unit_id, ConvertTile(unit->getInitialTilePosition())});
    }
    return map;
  }

  BWAPI::Game& game_;
  StateTracker tracker_;
  BuildingPlacer placer_;
};

}  // namespace playsmith

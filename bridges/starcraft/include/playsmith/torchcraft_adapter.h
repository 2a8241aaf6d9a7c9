// Reads the map and the state from TorchCraft, whose coordinates are in walk tiles.
// torchcraft::init() must have been called.
#pragma once

#include <torchcraft/constants.h>
#include <torchcraft/state.h>

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "playsmith/building_placer.h"
#include "playsmith/state_tracker.h"

namespace playsmith {

class TorchcraftPlacer {
 public:
  static constexpr int kWalkTilesPerTile = torchcraft::BW::XYWalktilesPerBuildtile;

  // Construct it once the first frame has been received, while all neutral units are listed.
  TorchcraftPlacer(torchcraft::State& state, PlacerOptions options)
      : state_(state),
        neutral_units_(FindNeutralUnits(state)),
        tracker_(state.map_size[0] / kWalkTilesPerTile, state.map_size[1] / kWalkTilesPerTile,
                 FindStartLocation(state)),
        placer_(std::move(options), ReadMap()) {
    UpdateState();
  }

  // Call it after each Client::receive, before any query.
  void UpdateState() {
    if (!state_.frame->creep_map.empty()) {
      tracker_.RefreshCreep([this](int x, int y, bool) {
        return state_.frame->getCreepAt(x * kWalkTilesPerTile, y * kWalkTilesPerTile);
      });
    }
    Race enemy_race = Race::kUnknown;
    for (const auto& [player_id, player] : state_.player_info) {
      if (player.is_enemy) enemy_race = ConvertRaceId(player.race._to_integral());
    }
    tracker_.BeginFrame(state_.frame_from_bwapi, enemy_race);
    for (const auto& [player_id, units] : state_.units) {
      for (const torchcraft::Unit& unit : units) {
        if (!OccupiesTiles(unit.type) || unit.flag(torchcraft::Unit::Lifted)) continue;
        if (player_id == state_.neutral_id && !IsAddon(unit.type)) continue;
        const bool is_completed = unit.flag(torchcraft::Unit::Completed);
        tracker_.AddBuilding(unit.id,
                             {unit.type, GetTile(unit), is_completed, 0, player_id != state_.player_id});
      }
    }
    tracker_.EndFrame([this](Tile tile) { return IsNearOwnUnit(tile); });
    for (int handle : state_.deaths) {
      const auto entry = neutral_units_.find(handle);
      if (entry != neutral_units_.end() &&
          entry->second.unit_id != torchcraft::BW::UnitType::Resource_Vespene_Geyser) {
        tracker_.RemoveNeutralUnit(entry->second.tile);
      }
    }
  }

  // Pass `builder` if it stands roughly where the building should go. The result is in build tiles.
  PendingQuery SubmitQuery(torchcraft::BW::UnitType type, Query query = {},
                           const torchcraft::Unit* builder = nullptr) {
    GameState state = tracker_.GetState();
    if (builder) {
      const int order_frame = builder->orders.empty() ? state.frame : builder->orders.back().first_frame;
      state.builder = Builder{builder->pixel_x, builder->pixel_y, order_frame};
    }
    query.unit_id = type._to_integral();
    return placer_.SubmitQuery(std::move(state), std::move(query));
  }

  // Returns the top-left build tile of a building.
  static Tile GetTile(const torchcraft::Unit& unit) {
    namespace data = torchcraft::BW::data;
    return {std::max(0, unit.pixel_x - 16 * data::TileWidth[unit.type]) / 32,
            std::max(0, unit.pixel_y - 16 * data::TileHeight[unit.type]) / 32};
  }

 private:
  // TorchCraft reports no visibility grid of the whole map. Every unit sees at least this far.
  static constexpr int kMinSightTiles = 4;

  bool IsNearOwnUnit(Tile tile) const {
    const std::vector<torchcraft::Unit>& units = state_.units[state_.player_id];
    return std::any_of(units.begin(), units.end(), [tile](const torchcraft::Unit& unit) {
      return std::abs(unit.x / kWalkTilesPerTile - tile.x) + std::abs(unit.y / kWalkTilesPerTile - tile.y) <=
             kMinSightTiles;
    });
  }

  static std::unordered_map<int, NeutralUnit> FindNeutralUnits(torchcraft::State& state) {
    std::unordered_map<int, NeutralUnit> units;
    for (const torchcraft::Unit& unit : state.units[state.neutral_id]) {
      if (OccupiesTiles(unit.type)) units[unit.id] = {unit.type, GetTile(unit)};
    }
    return units;
  }

  // On the first frame, the player's only building is the first depot.
  static Tile FindStartLocation(torchcraft::State& state) {
    for (const torchcraft::Unit& unit : state.units[state.player_id]) {
      if (OccupiesTiles(unit.type)) return GetTile(unit);
    }
    return {};
  }

  Map ReadMap() const {
    const auto read_walk_tile = [this](const std::vector<uint8_t>& grid, int x, int y) {
      return grid[y * state_.map_size[0] + x];
    };
    constexpr int scale = kWalkTilesPerTile;
    Map map = CreateMap(
        state_.map_size[0] / scale, state_.map_size[1] / scale,
        [&](int x, int y) { return read_walk_tile(state_.buildable_data, scale * x, scale * y); },
        [&](int x, int y) { return read_walk_tile(state_.ground_height_data, scale * x, scale * y); },
        [&](int x, int y) { return read_walk_tile(state_.walkable_data, x, y); });
    for (const auto& position : state_.start_locations) {
      map.start_locations.push_back({position.x / scale, position.y / scale});
    }
    for (const auto& [handle, unit] : neutral_units_) map.neutral_units.push_back(unit);
    return map;
  }

  torchcraft::State& state_;
  // By TorchCraft's unit id.
  std::unordered_map<int, NeutralUnit> neutral_units_;
  StateTracker tracker_;
  BuildingPlacer placer_;
};

}  // namespace playsmith

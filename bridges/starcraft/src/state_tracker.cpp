#include "playsmith/state_tracker.h"

#include <algorithm>

namespace playsmith {

Race ConvertRaceId(int race_id) {
  return race_id == 0   ? Race::kZerg
         : race_id == 1 ? Race::kTerran
         : race_id == 2 ? Race::kProtoss
                        : Race::kUnknown;
}

bool OccupiesTiles(int unit_id) {
  // 128 and 129 are pick-up items in the middle of the buildings' ids.
  return unit_id >= 106 && unit_id <= 201 && unit_id != 128 && unit_id != 129;
}

bool IsAddon(int unit_id) {
  constexpr int addon_ids[] = {107, 108, 115, 117, 118, 120};
  return std::count(std::begin(addon_ids), std::end(addon_ids), unit_id) != 0;
}

StateTracker::StateTracker(int map_width, int map_height, Tile start_location)
    : map_width_(map_width), map_height_(map_height) {
  state_.start_location = start_location;
  state_.creep.resize(static_cast<size_t>(map_width) * map_height);
}

void StateTracker::BeginFrame(int frame, Race enemy_race) {
  state_.frame = frame;
  state_.enemy_race = enemy_race;
  state_.buildings.clear();
  for (auto& [handle, known] : known_buildings_) known.is_listed = false;
}

void StateTracker::AddBuilding(int handle, Building building) {
  building.start_frame = state_.frame;
  KnownBuilding& known = known_buildings_.try_emplace(handle, KnownBuilding{building}).first->second;
  // A handle at a new tile is a building that has landed, or a Drone that has started another one.
  if (known.building.tile.x == building.tile.x && known.building.tile.y == building.tile.y)
    building.start_frame = known.building.start_frame;
  known = {building};
  state_.buildings.push_back(building);
}

void StateTracker::RemoveNeutralUnit(Tile tile) {
  std::vector<Tile>& tiles = state_.removed_neutral_units;
  const auto is_same_tile = [tile](Tile other) { return other.x == tile.x && other.y == tile.y; };
  if (std::none_of(tiles.begin(), tiles.end(), is_same_tile)) tiles.push_back(tile);
}

}  // namespace playsmith

// The part of an adapter that does not depend on the game's API.
#pragma once

#include <unordered_map>

#include "playsmith/types.h"

namespace playsmith {

// Takes the id that BWAPI and TorchCraft give a race.
Race ConvertRaceId(int race_id);

// Returns whether `unit_id` is a building or a resource.
bool OccupiesTiles(int unit_id);

// An add-on turns neutral when its building lifts off or is destroyed, and still occupies its tiles.
bool IsAddon(int unit_id);

// Builds a map's grids from functions of a build tile's coordinates, and for `is_walkable` a walk tile's.
template <typename IsBuildable, typename GetGroundHeight, typename IsWalkable>
Map CreateMap(int width, int height, IsBuildable is_buildable, GetGroundHeight get_ground_height,
              IsWalkable is_walkable) {
  Map map;
  map.width = width;
  map.height = height;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      unsigned walk_mask = 0;
      for (int bit = 0; bit < 16; ++bit) {
        if (is_walkable(4 * x + bit % 4, 4 * y + bit / 4)) walk_mask |= 1u << bit;
      }
      map.buildable.push_back(is_buildable(x, y) ? 1 : 0);
      map.ground_height.push_back(static_cast<uint8_t>(get_ground_height(x, y)));
      map.walkable.push_back(static_cast<uint16_t>(walk_mask));
    }
  }
  return map;
}

// Keeps what a state needs from earlier frames, so that capturing one takes microseconds.
class StateTracker {
 public:
  StateTracker(int map_width, int map_height, Tile start_location);

  // Reads the next few rows of creep, or every row on the first call. Creep changes slowly.
  // `has_creep(x, y, previous_value)` can return `previous_value` for a tile under the fog of war.
  template <typename HasCreep>
  void RefreshCreep(HasCreep has_creep) {
    const int row_count = has_read_creep_ ? kCreepRowsPerFrame : map_height_;
    has_read_creep_ = true;
    for (int index = 0; index < row_count; ++index, creep_row_ = (creep_row_ + 1) % map_height_) {
      uint8_t* row = &state_.creep[creep_row_ * map_width_];
      for (int x = 0; x < map_width_; ++x) row[x] = has_creep(x, creep_row_, row[x] != 0);
    }
  }

  // Replaces the buildings with those passed to AddBuilding from now on.
  void BeginFrame(int frame, Race enemy_race);
  // `handle` identifies the unit across frames. The building's start frame is set here.
  void AddBuilding(int handle, Building building);
  // Call it after the frame's AddBuilding calls. The game lists no building under the fog of war, so this
  // keeps each foreign building of earlier frames until `is_visible(tile)` shows that it is gone.
  template <typename IsVisible>
  void EndFrame(IsVisible is_visible) {
    for (auto entry = known_buildings_.begin(); entry != known_buildings_.end();) {
      const auto& [building, is_listed] = entry->second;
      const bool is_hidden = !is_listed && building.is_foreign && !is_visible(building.tile);
      if (is_hidden) state_.buildings.push_back(building);
      entry = is_listed || is_hidden ? std::next(entry) : known_buildings_.erase(entry);
    }
  }

  // Records that a mineral field was mined out, or a neutral building destroyed.
  void RemoveNeutralUnit(Tile tile);

  const GameState& GetState() const { return state_; }

 private:
  static constexpr int kCreepRowsPerFrame = 8;

  struct KnownBuilding {
    Building building;
    // Whether AddBuilding received it in this frame.
    bool is_listed = true;
  };

  int map_width_;
  int map_height_;
  int creep_row_ = 0;
  bool has_read_creep_ = false;
  GameState state_;
  std::unordered_map<int, KnownBuilding> known_buildings_;
};

}  // namespace playsmith

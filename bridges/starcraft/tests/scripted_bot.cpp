// Plays a build order from standard input against a real server, on a flat 128x128 map.
//
// Arguments: a model, and the timeout in milliseconds. For each unit id that it reads, it prints a line:
// STATUS X Y THREAD_MICROSECONDS MESSAGE. The time is that of submitting the query and of its last poll.
#include <iostream>
#include <thread>

#include "playsmith/building_placer.h"
#include "playsmith/state_tracker.h"

using namespace playsmith;
using Clock = PendingQuery::Clock;

namespace {

constexpr int kMapSize = 128;
constexpr Tile kStart{20, 20}, kEnemyGeyser{100, 95};
constexpr int kCommandCenter = 106, kRefinery = 110, kMineralField = 176, kGeyser = 188;

Map CreateFlatMap() {
  Map map = CreateMap(
      kMapSize, kMapSize, [](int, int y) { return y < kMapSize - 2; }, [](int, int) { return 0; },
      [](int, int) { return true; });
  map.start_locations = {kStart, {100, 100}};
  map.neutral_units = {{kGeyser, {20, 15}}, {kGeyser, kEnemyGeyser}};
  for (int y = 18; y < 26; ++y) map.neutral_units.push_back({kMineralField, {14, y}});
  return map;
}

}  // namespace

int main(int argument_count, char** arguments) {
  if (argument_count != 3) return 2;
  BuildingPlacer placer({arguments[1], "", std::chrono::milliseconds(std::stoi(arguments[2]))},
                        CreateFlatMap());
  StateTracker tracker(kMapSize, kMapSize, kStart);
  std::vector<Building> buildings = {{kCommandCenter, kStart}};
  int fallback_count = 0;
  for (int unit_id = 0, frame = 0; std::cin >> unit_id; frame += 300) {
    tracker.RefreshCreep([](int, int, bool) { return false; });
    tracker.BeginFrame(frame, Race::kZerg);
    for (size_t index = 0; index < buildings.size(); ++index)
      tracker.AddBuilding(static_cast<int>(index), buildings[index]);
    // An enemy's Refinery is seen in the first frame only.
    if (frame == 0) tracker.AddBuilding(-1, {kRefinery, kEnemyGeyser, true, 0, true});
    tracker.EndFrame([](Tile) { return false; });

    Query query;
    query.unit_id = unit_id;
    const Clock::time_point submit_time = Clock::now();
    PendingQuery pending_query = placer.SubmitQuery(tracker.GetState(), query);
    Clock::duration thread_time = Clock::now() - submit_time;
    const Result* result = nullptr;
    while (!result) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      const Clock::time_point poll_time = Clock::now();
      result = pending_query.PollResult();
      if (result) thread_time += Clock::now() - poll_time;
    }

    // The bot's own placement fills a row far from the base.
    const Tile tile =
        result->tiles.empty() ? Tile{6 * (fallback_count++ % 20), 120} : result->tiles.front().tile;
    buildings.push_back({unit_id, tile});
    constexpr const char* status_names[] = {"succeeded", "no_legal_tile", "timed_out", "failed"};
    std::cout << status_names[static_cast<int>(result->status)] << ' ' << tile.x << ' ' << tile.y << ' '
              << std::chrono::duration<double, std::micro>(thread_time).count() << ' ' << result->message
              << std::endl;
  }
}

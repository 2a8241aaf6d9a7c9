using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;

namespace Playsmith.Runtime
{
    /// <summary>A snapshot of the scene's ground: its heights, and where nothing may be placed.</summary>
    public sealed class SceneGround
    {
        const int MeshSampleCount = 513;
        const float MaxObstacleHeight = 1000, MaxObstacleDepth = 0.5f;

        readonly PlacementScene _settings;
        // By tile, then [z, x]. Built on first use.
        readonly Dictionary<int, bool[,]> _excludedTextureMasks = new Dictionary<int, bool[,]>();

        public SceneGround(PlacementScene settings)
        {
            _settings = settings;
            Physics.SyncTransforms();
            Terrains = Terrain.activeTerrains.Where(terrain => terrain.terrainData != null).ToArray();
            var meshes = settings.groundMeshes.Where(mesh => mesh != null).ToArray();
            Ground = new Ground(Terrains.Select(ReadTerrain).Concat(meshes.Select(SampleMesh)));
            var water = settings.waterSurface != null
                ? new Component[] { settings.waterSurface }
                : new Component[0];
            // A render pipeline may cull a light by the layer of the light's own object.
            var lights =
                SceneEngine.FindComponents<Light>().Where(light => light.type == LightType.Directional);
            VisibleObjects = Terrains.Concat<Component>(meshes)
                .Concat(lights)
                .Concat(water.SelectMany(surface => surface.GetComponentsInChildren<Transform>()))
                .Select(component => component.gameObject)
                .Distinct()
                .ToArray();
        }

        public Ground Ground { get; }

        /// <summary>
        /// The first of <see cref="Playsmith.Ground.Tiles"/> belong to these, in the same order.
        /// </summary>
        public Terrain[] Terrains { get; }

        /// <summary>What a terrain frame shows.</summary>
        public GameObject[] VisibleObjects { get; }

        public bool IsExcluded(Vector3 point)
        {
            if (_settings.excludedLayers.value != 0
                && Physics.Raycast(
                    point + Vector3.up * MaxObstacleHeight,
                    Vector3.down,
                    out _,
                    MaxObstacleHeight + MaxObstacleDepth,
                    _settings.excludedLayers.value,
                    QueryTriggerInteraction.Collide))
            {
                return true;
            }
            var tileIndex = Ground.FindTile(point.x, point.z, out _);
            if (tileIndex < 0 || tileIndex >= Terrains.Length)
                return false;
            var data = Terrains[tileIndex].terrainData;
            var normalized = Ground.Tiles[tileIndex].ToNormalized(point.ToNumerics());
            static int ToIndex(float fraction, int count) =>
                Math.Clamp((int)(fraction * count), 0, count - 1);

            var resolution = data.holesResolution;
            if (data.IsHole(ToIndex(normalized.X, resolution), ToIndex(normalized.Z, resolution)))
                return true;
            if (!_excludedTextureMasks.TryGetValue(tileIndex, out var mask))
                _excludedTextureMasks[tileIndex] = mask = ReadExcludedTextures(data);
            return mask[ToIndex(normalized.Z, mask.GetLength(0)), ToIndex(normalized.X, mask.GetLength(1))];
        }

        bool[,] ReadExcludedTextures(TerrainData data)
        {
            var layers = data.terrainLayers;
            var layerIndices = Enumerable.Range(0, layers.Length)
                .Where(
                    index => layers[index] != null && _settings.excludedTerrainLayers.Contains(layers[index]))
                .ToArray();
            if (layerIndices.Length == 0)
                return new bool[1, 1];
            var weights = data.GetAlphamaps(0, 0, data.alphamapWidth, data.alphamapHeight);
            var mask = new bool[weights.GetLength(0), weights.GetLength(1)];
            for (var row = 0; row < mask.GetLength(0); row++)
            {
                for (var column = 0; column < mask.GetLength(1); column++)
                {
                    var weight = 0f;
                    foreach (var layerIndex in layerIndices)
                        weight += weights[row, column, layerIndex];
                    mask[row, column] = weight >= 0.5f;
                }
            }
            return mask;
        }

        static HeightField ReadTerrain(Terrain terrain)
        {
            var data = terrain.terrainData;
            var heights = data.GetHeights(0, 0, data.heightmapResolution, data.heightmapResolution);
            return new HeightField(terrain.GetPosition().ToNumerics(), data.size.ToNumerics(), heights);
        }

        static HeightField SampleMesh(Collider mesh)
        {
            // The padding gives a flat mesh a height, and starts the rays outside it.
            var origin = mesh.bounds.min + Vector3.down;
            var size = mesh.bounds.size + Vector3.up * 2;
            var heights = new float[MeshSampleCount, MeshSampleCount];
            for (var row = 0; row < MeshSampleCount; row++)
            {
                for (var column = 0; column < MeshSampleCount; column++)
                {
                    var offset = new Vector3(
                        size.x * column / (MeshSampleCount - 1),
                        size.y,
                        size.z * row / (MeshSampleCount - 1));
                    var isHit = mesh.Raycast(new Ray(origin + offset, Vector3.down), out var hit, size.y);
                    heights[row, column] = isHit ? 1 - hit.distance / size.y : float.NaN;
                }
            }
            return new HeightField(origin.ToNumerics(), size.ToNumerics(), heights);
        }
    }
}

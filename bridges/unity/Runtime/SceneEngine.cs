using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.SceneManagement;
using Object = UnityEngine.Object;
using SceneObject = Playsmith.V1.PlacementTask.SceneObject;

namespace Playsmith.Runtime
{
    /// <summary>
    /// The loaded scenes as the workflows see them. It reads the ground once, when it is created.
    /// </summary>
    public class SceneEngine : IPlacementEngine, IDisposable
    {
        static readonly Regex CopySuffix = new Regex(@"(\s*\((\d+|Clone)\))+$");

        readonly FrameRenderer _renderer;
        Transform _spawnParent;

        public SceneEngine(PlacementScene settings)
        {
            if (settings == null || settings.palette == null)
            {
                throw new PlaysmithException(
                    StatusCode.InvalidArgument,
                    "A Placement Scene with a palette is required. Create one in Window > Playsmith.");
            }
            Entries = settings.palette.GetEntriesByName();
            Palette = Entries.ToDictionary(item => item.Key, item => item.Value.category ?? "");
            WaterLevel = settings.waterSurface != null ? settings.waterSurface.position.y : (float?)null;
            SceneGround = new SceneGround(settings);
            _renderer = new FrameRenderer(settings, SceneGround);
        }

        public Ground Ground => SceneGround.Ground;

        public float? WaterLevel { get; }

        public IReadOnlyDictionary<string, string> Palette { get; }

        public IReadOnlyDictionary<string, PlacementPalette.Entry> Entries { get; }

        public virtual TimeSpan TimeSlice => TimeSpan.FromMilliseconds(1);

        protected SceneGround SceneGround { get; }

        public static IEnumerable<GameObject> ListRootObjects() =>
            Enumerable.Range(0, SceneManager.sceneCount)
                .Select(SceneManager.GetSceneAt)
                .Where(scene => scene.isLoaded)
                .SelectMany(scene => scene.GetRootGameObjects());

        public static IEnumerable<T> FindComponents<T>() =>
            ListRootObjects().SelectMany(root => root.GetComponentsInChildren<T>(true));

        public IEnumerable<(SceneObject Object, bool IsGenerated)> ListObjects()
        {
            var objects = new List<(SceneObject, bool)>();
            foreach (var root in ListRootObjects())
                CollectInstances(root.transform, false, objects);
            for (var tileIndex = 0; tileIndex < SceneGround.Terrains.Length; tileIndex++)
                CollectTrees(tileIndex, objects);
            return objects;
        }

        public bool IsExcluded(System.Numerics.Vector3 groundPoint) =>
            SceneGround.IsExcluded(groundPoint.ToUnity());

        public Task RenderPixelsAsync(FrameBuffer frame) => _renderer.RenderPixelsAsync(frame);

        /// <summary>
        /// Always creates a GameObject, because a change to TerrainData would outlast Play mode.
        /// </summary>
        public void SpawnObject(SceneObject sceneObject)
        {
            if (_spawnParent == null)
                _spawnParent = CreateGroup().transform;
            CreateInstance(sceneObject, _spawnParent);
        }

        public virtual void ReplaceGeneratedObjects(GroundArea area, IReadOnlyList<SceneObject> objects)
        {
            foreach (var instance in FindGeneratedInstances(area))
                Object.Destroy(instance);
            foreach (var sceneObject in objects)
                SpawnObject(sceneObject);
        }

        /// <param name="parent">Must have no scale.</param>
        public GameObject CreateInstance(SceneObject sceneObject, Transform parent)
        {
            var entry = Entries[sceneObject.Asset];
            var (position, rotation, scale) = entry.GetPose(sceneObject);
            return InstantiatePrefab(entry.prefab, position, rotation, scale, parent);
        }

        public void Dispose() => _renderer.Dispose();

        protected static GeneratedObjects CreateGroup() =>
            new GameObject("Playsmith Generated").AddComponent<GeneratedObjects>();

        protected static List<GameObject> FindGeneratedInstances(GroundArea area) =>
            FindComponents<GeneratedObjects>()
                .SelectMany(group => group.transform.Cast<Transform>())
                .Where(child => area.Contains(child.position.x, child.position.z))
                .Select(child => child.gameObject)
                .ToList();

        protected virtual GameObject InstantiatePrefab(
            GameObject prefab, Vector3 position, Quaternion rotation, Vector3 scale, Transform parent)
        {
            var instance = Object.Instantiate(prefab, position, rotation, parent);
            instance.transform.localScale = scale;
            return instance;
        }

        /// <summary>A running game has no prefab links, so instances are recognized by name.</summary>
        protected virtual PlacementPalette.Entry FindEntry(GameObject instance) =>
            Entries.GetValueOrDefault(instance.name)
            ?? Entries.GetValueOrDefault(CopySuffix.Replace(instance.name, ""));

        void CollectInstances(Transform node, bool isGenerated, List<(SceneObject, bool)> objects)
        {
            if (!node.gameObject.activeSelf)
                return;
            if (FindEntry(node.gameObject) is { } entry)
            {
                objects.Add((entry.ReadInstance(node), isGenerated));
                return;
            }
            isGenerated |= node.TryGetComponent(out GeneratedObjects _);
            foreach (Transform child in node)
                CollectInstances(child, isGenerated, objects);
        }

        void CollectTrees(int tileIndex, List<(SceneObject, bool)> objects)
        {
            var data = SceneGround.Terrains[tileIndex].terrainData;
            var entries = data.treePrototypes
                .Select(prototype => prototype.prefab)
                .Select(prefab => prefab != null ? Entries.GetValueOrDefault(prefab.name) : null)
                .ToArray();
            var generatedKeys = new HashSet<long>(FindComponents<GeneratedObjects>()
                .SelectMany(group => group.treeLists)
                .Where(list => list.terrainData == data)
                .SelectMany(list => list.keys));
            foreach (var tree in data.treeInstances)
            {
                if (entries.ElementAtOrDefault(tree.prototypeIndex) is not { } entry)
                    continue;
                var position = Ground.Tiles[tileIndex].ToWorld(tree.position.ToNumerics());
                var sceneObject = entry.CreateObject(position.ToUnity(), tree.heightScale);
                sceneObject.Yaw = tree.rotation;
                objects.Add((sceneObject, generatedKeys.Contains(GeneratedObjects.GetTreeKey(tree))));
            }
        }
    }
}

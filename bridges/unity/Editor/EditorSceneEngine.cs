using System;
using System.Collections.Generic;
using System.Linq;
using Playsmith.Runtime;
using UnityEditor;
using UnityEngine;
using SceneObject = Playsmith.V1.PlacementTask.SceneObject;

namespace Playsmith.EditorTools
{
    /// <summary>
    /// Edits the open scenes: it keeps prefab links, writes Terrain trees, and records Undo.
    /// </summary>
    public sealed class EditorSceneEngine : SceneEngine
    {
        readonly PlacementScene _settings;
        readonly Dictionary<string, PlacementPalette.Entry> _entriesByPath =
            new Dictionary<string, PlacementPalette.Entry>();

        public EditorSceneEngine(PlacementScene settings)
            : base(settings)
        {
            _settings = settings;
            foreach (var entry in Entries.Values)
                _entriesByPath[AssetDatabase.GetAssetPath(entry.prefab)] = entry;
        }

        public override TimeSpan TimeSlice => TimeSpan.FromMilliseconds(50);

        public override void ReplaceGeneratedObjects(GroundArea area, IReadOnlyList<SceneObject> objects) =>
            RunAsOneUndoStep("Populate", () =>
            {
                var oldGroups = FindComponents<GeneratedObjects>().ToList();
                FindGeneratedInstances(area).ForEach(Undo.DestroyObjectImmediate);

                var group = CreateGroup();
                var objectsByTile = objects.ToLookup(FindTreeTile);
                foreach (var sceneObject in objectsByTile[-1])
                    CreateInstance(sceneObject, group.transform);
                for (var index = 0; index < SceneGround.Terrains.Length; index++)
                {
                    var trees = new TerrainTreeEditor(SceneGround.Terrains[index], Ground.Tiles[index]);
                    trees.RemoveGeneratedTrees(area, oldGroups);
                    foreach (var sceneObject in objectsByTile[index])
                        trees.AddTree(sceneObject, Entries[sceneObject.Asset].prefab);
                    trees.SaveChanges(group);
                }
                Undo.RegisterCreatedObjectUndo(group.gameObject, "Populate");

                foreach (var emptyGroup in oldGroups.Append(group).Where(IsEmpty).ToList())
                    Undo.DestroyObjectImmediate(emptyGroup.gameObject);
            });

        /// <summary>Adds a designer's own objects, which populating never replaces.</summary>
        public void AddObjects(string groupName, IEnumerable<SceneObject> objects) =>
            RunAsOneUndoStep("Apply Recording", () =>
            {
                var group = new GameObject(groupName);
                foreach (var sceneObject in objects)
                    CreateInstance(sceneObject, group.transform);
                Undo.RegisterCreatedObjectUndo(group, "Apply Recording");
            });

        protected override GameObject InstantiatePrefab(
            GameObject prefab, Vector3 position, Quaternion rotation, Vector3 scale, Transform parent)
        {
            var instance = (GameObject)PrefabUtility.InstantiatePrefab(prefab, parent);
            instance.transform.SetPositionAndRotation(position, rotation);
            instance.transform.localScale = scale;
            // Otherwise Unity may discard the overrides when it saves the scene or merges the prefab.
            PrefabUtility.RecordPrefabInstancePropertyModifications(instance.transform);
            return instance;
        }

        protected override PlacementPalette.Entry FindEntry(GameObject instance) =>
            PrefabUtility.IsAnyPrefabInstanceRoot(instance)
                ? _entriesByPath.GetValueOrDefault(
                    PrefabUtility.GetPrefabAssetPathOfNearestInstanceRoot(instance))
                : null;

        /// <summary>
        /// Returns the tile that holds the object as a Terrain tree, or -1 for a prefab instance.
        /// </summary>
        int FindTreeTile(SceneObject sceneObject)
        {
            var index = Ground.FindTile(sceneObject.Position.X, sceneObject.Position.Z, out _);
            return Entries[sceneObject.Asset].isTerrainTree && index < SceneGround.Terrains.Length
                ? index
                : -1;
        }

        static bool IsEmpty(GeneratedObjects group) =>
            group != null
                && group.transform.childCount == 0
                && group.treeLists.All(list => list.keys.Count == 0);

        void RunAsOneUndoStep(string name, Action edit)
        {
            if (_settings == null || SceneGround.Terrains.Any(terrain => terrain == null))
            {
                throw new PlaysmithException(
                    StatusCode.Aborted,
                    "The scene or a Terrain was closed during the run, so nothing was placed.");
            }
            Undo.IncrementCurrentGroup();
            var undoGroup = Undo.GetCurrentGroup();
            edit();
            Undo.SetCurrentGroupName(name);
            Undo.CollapseUndoOperations(undoGroup);
            Undo.IncrementCurrentGroup();
        }
    }
}

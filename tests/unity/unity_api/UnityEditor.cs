// Declarations of the UnityEditor and NUnit members that the package uses, as in Unity 2022.3.
using System;
using UnityEngine;
using UnityEngine.SceneManagement;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public enum BuildTargetGroup { }
    public enum MessageType { None, Info, Warning, Error }
    public enum PlayModeStateChange { ExitingEditMode, ExitingPlayMode }

    public class InitializeOnLoadAttribute : Attribute { }
    public sealed class MenuItem : Attribute { public extern MenuItem(string itemName); }

    public static class AssemblyReloadEvents
    {
        public delegate void AssemblyReloadCallback();
        public static event AssemblyReloadCallback beforeAssemblyReload;
    }

    public sealed class AssetDatabase
    {
        public static extern void CreateAsset(Object asset, string path);
        public static extern string CreateFolder(string parentFolder, string newFolderName);
        public static extern bool DeleteAsset(string path);
        public static extern string GenerateUniqueAssetPath(string path);
        public static extern string GetAssetPath(Object assetObject);
        public static extern string GUIDToAssetPath(string guid);
        public static extern T LoadAssetAtPath<T>(string assetPath) where T : Object;
        public static extern void SaveAssets();
    }

    public class Editor : ScriptableObject
    {
        public static extern void CreateCachedEditor(
            Object targetObject, Type editorType, ref Editor previousEditor);
        public extern virtual void OnInspectorGUI();
    }

    public sealed class EditorApplication
    {
        public delegate void CallbackFunction();
        public static CallbackFunction delayCall;
        public static event Action<PlayModeStateChange> playModeStateChanged;
        public static event Action quitting;
        public static bool isPlayingOrWillChangePlaymode { get; }
        public static double timeSinceStartup { get; }
    }

    public sealed class EditorGUI
    {
        public static extern void ProgressBar(Rect position, float value, string text);

        public struct DisabledScope : IDisposable
        {
            public extern DisabledScope(bool disabled);
            public extern void Dispose();
        }
    }

    public sealed class EditorGUILayout
    {
        public static extern bool Foldout(bool foldout, string content, bool toggleOnLabelClick);
        public static extern Rect GetControlRect(params GUILayoutOption[] options);
        public static extern void HelpBox(string message, MessageType type);
        public static extern int IntField(string label, int value, params GUILayoutOption[] options);
        public static extern int Popup(
            string label, int selectedIndex, string[] displayedOptions, params GUILayoutOption[] options);
        public static extern float Slider(
            string label, float value, float leftValue, float rightValue, params GUILayoutOption[] options);
        public static extern void Space();
        public static extern string TextField(string label, string text, params GUILayoutOption[] options);

        public class HorizontalScope : GUI.Scope
        {
            public extern HorizontalScope(params GUILayoutOption[] options);
        }

        public class ScrollViewScope : GUI.Scope
        {
            public extern ScrollViewScope(Vector2 scrollPosition, params GUILayoutOption[] options);
            public Vector2 scrollPosition { get; }
        }
    }

    public sealed class EditorPrefs
    {
        public static extern string GetString(string key, string defaultValue);
        public static extern void SetString(string key, string value);
    }

    public class EditorUtility
    {
        public static extern bool DisplayDialog(string title, string message, string ok, string cancel);
        public static extern string OpenFilePanel(string title, string directory, string extension);
        public static extern string OpenFolderPanel(string title, string folder, string defaultName);
        public static extern void SetDirty(Object target);
    }

    public class EditorWindow : ScriptableObject
    {
        public GUIContent titleContent { get; set; }
        public static extern EditorWindow GetWindow(Type t, bool utility, string title);
        public extern void Close();
        public extern void Repaint();
    }

    public sealed class PlayerSettings : Object
    {
        public static extern string GetScriptingDefineSymbols(Build.NamedBuildTarget buildTarget);
        public static extern void SetScriptingDefineSymbols(
            Build.NamedBuildTarget buildTarget, string defines);
    }

    public sealed class PrefabUtility
    {
        public static extern string GetPrefabAssetPathOfNearestInstanceRoot(
            Object instanceComponentOrGameObject);
        public static extern Object InstantiatePrefab(Object assetComponentOrGameObject, Transform parent);
        public static extern bool IsAnyPrefabInstanceRoot(GameObject gameObject);
        public static extern void RecordPrefabInstancePropertyModifications(Object targetObject);
        public static extern GameObject SaveAsPrefabAsset(GameObject instanceRoot, string assetPath);
    }

    public class SceneView : EditorWindow
    {
        public static SceneView lastActiveSceneView { get; }
        public Vector3 pivot { get; set; }
    }

    public sealed class Selection
    {
        public static GameObject activeGameObject { get; set; }
        public static GameObject[] gameObjects { get; }
    }

    public class SessionState
    {
        public static extern bool GetBool(string key, bool defaultValue);
        public static extern void SetBool(string key, bool value);
    }

    public class Undo
    {
        public static extern void CollapseUndoOperations(int groupIndex);
        public static extern void DestroyObjectImmediate(Object objectToUndo);
        public static extern int GetCurrentGroup();
        public static extern void IncrementCurrentGroup();
        public static extern void PerformUndo();
        public static extern void RegisterCompleteObjectUndo(Object objectToUndo, string name);
        public static extern void RegisterCreatedObjectUndo(Object objectToUndo, string name);
        public static extern void SetCurrentGroupName(string name);
    }

    public sealed class EditorStyles { public static GUIStyle boldLabel { get; } }
    public class EditorUserBuildSettings : Object
    {
        public static BuildTargetGroup selectedBuildTargetGroup { get; set; }
    }
}

namespace UnityEditor.Build
{
    public readonly struct NamedBuildTarget
    {
        public static extern NamedBuildTarget FromBuildTargetGroup(BuildTargetGroup buildTargetGroup);
    }
}

namespace UnityEditor.Compilation
{
    public static class CompilationPipeline
    {
        public enum PrecompiledAssemblySources { UserAssembly }
        public static extern string[] GetPrecompiledAssemblyPaths(
            PrecompiledAssemblySources precompiledAssemblySources);
    }
}

namespace UnityEditor.PackageManager
{
    public static class Client { public static extern void Resolve(); }
    public class GitInfo { public string hash { get; } }

    public sealed class PackageInfo
    {
        public GitInfo git { get; }
        public string packageId { get; }
        public string resolvedPath { get; }
        public static extern PackageInfo FindForAssembly(System.Reflection.Assembly assembly);
    }
}

namespace UnityEditor.SceneManagement
{
    public enum NewSceneMode { Single }
    public enum NewSceneSetup { DefaultGameObjects }

    public sealed class EditorSceneManager : SceneManager
    {
        public static extern Scene NewScene(NewSceneSetup setup, NewSceneMode mode);
        public static extern bool SaveCurrentModifiedScenesIfUserWantsTo();
        public static extern bool SaveScene(Scene scene, string dstScenePath);
    }
}

namespace NUnit.Framework
{
    public class SetUpAttribute : Attribute { }
    public class TearDownAttribute : Attribute { }
    public class TestAttribute : Attribute { }

    public abstract class Assert
    {
        public static extern void AreEqual(double expected, double actual, double delta);
        public static extern void AreEqual(object expected, object actual);
        public static extern void Less(int arg1, int arg2);
    }
}

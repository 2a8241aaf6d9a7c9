// Declarations of the UnityEngine members that the package uses, as in Unity 2022.3. They have no behaviour.
using System;
using System.Collections;
using Unity.Collections;
using UnityEngine.Rendering;

namespace Unity.Collections
{
    public struct NativeArray<T> where T : struct { public extern readonly ReadOnlySpan<T> AsReadOnlySpan(); }
}

namespace UnityEngine
{
    // Attributes

    public sealed class AddComponentMenu : Attribute { public extern AddComponentMenu(string menuName); }
    public sealed class CreateAssetMenuAttribute : Attribute { public string menuName { get; set; } }
    public class HeaderAttribute : Attribute { public extern HeaderAttribute(string header); }
    public sealed class HideInInspector : Attribute { }
    public sealed class MinAttribute : Attribute { public extern MinAttribute(float min); }
    public sealed class RangeAttribute : Attribute { public extern RangeAttribute(float min, float max); }
    public sealed class RequireComponent : Attribute
    {
        public extern RequireComponent(Type requiredComponent);
    }
    public sealed class SerializeField : Attribute { }
    public class TooltipAttribute : Attribute { public extern TooltipAttribute(string tooltip); }

    // Values

    public struct Vector2
    {
        public float x, y;
        public extern Vector2(float x, float y);
        public static extern implicit operator Vector3(Vector2 v);
    }

    public struct Vector3
    {
        public float x, y, z;
        public extern Vector3(float x, float y, float z);
        public static Vector3 zero { get; }
        public static Vector3 one { get; }
        public static Vector3 up { get; }
        public static Vector3 down { get; }
        public static extern Vector3 operator +(Vector3 a, Vector3 b);
        public static extern Vector3 operator *(Vector3 a, float d);
    }

    public struct Quaternion
    {
        public float x, y, z, w;
        public extern Quaternion(float x, float y, float z, float w);
        public static extern Quaternion Euler(float x, float y, float z);
        public static extern Quaternion Inverse(Quaternion rotation);
        public static extern Quaternion operator *(Quaternion lhs, Quaternion rhs);
        public static extern Vector3 operator *(Quaternion rotation, Vector3 point);
    }

    public struct Matrix4x4
    {
        public static extern Matrix4x4 TRS(Vector3 pos, Quaternion q, Vector3 s);
        public static extern Matrix4x4 operator *(Matrix4x4 lhs, Matrix4x4 rhs);
    }

    public struct Color
    {
        public extern Color(float r, float g, float b, float a);
        public static Color cyan { get; }
        public static Color white { get; }
    }

    public struct Color32
    {
        public extern Color32(byte r, byte g, byte b, byte a);
        public static extern implicit operator Color32(Color c);
    }

    public struct Ray
    {
        public extern Ray(Vector3 origin, Vector3 direction);
        public Vector3 origin { get; set; }
        public Vector3 direction { get; set; }
    }

    public struct Bounds
    {
        public Vector3 min { get; set; }
        public Vector3 size { get; set; }
    }

    public struct Mathf
    {
        public const float Deg2Rad = MathF.PI / 180, Rad2Deg = 1 / Deg2Rad;
        public static extern float PerlinNoise(float x, float y);
    }

    public struct Rect { public extern Rect(float x, float y, float width, float height); }
    public struct LayerMask { public int value { get; set; } }
    public static class Random { public static extern float Range(float minInclusive, float maxInclusive); }

    // Objects

    public enum HideFlags { HideAndDontSave }
    public enum PrimitiveType { Capsule, Cube }

    public class Object
    {
        public string name { get; set; }
        public HideFlags hideFlags { get; set; }
        public static extern void Destroy(Object obj);
        public static extern void DestroyImmediate(Object obj);
        public static extern T Instantiate<T>(T original) where T : Object;
        public static extern T Instantiate<T>(
            T original, Vector3 position, Quaternion rotation, Transform parent)
            where T : Object;
    }

    public sealed class GameObject : Object
    {
        public extern GameObject();
        public extern GameObject(string name);
        public bool activeSelf { get; }
        public int layer { get; set; }
        public Transform transform { get; }
        public static extern GameObject CreatePrimitive(PrimitiveType type);
        public extern T AddComponent<T>() where T : Component;
        public extern T GetComponent<T>();
        public extern T[] GetComponentsInChildren<T>();
        public extern T[] GetComponentsInChildren<T>(bool includeInactive);
        public extern void SetActive(bool value);
    }

    public class Component : Object
    {
        public GameObject gameObject { get; }
        public Transform transform { get; }
        public extern T GetComponent<T>();
        public extern T GetComponentInParent<T>();
        public extern T[] GetComponentsInChildren<T>();
        public extern bool TryGetComponent<T>(out T component);
    }

    public class Behaviour : Component
    {
        public bool enabled { get; set; }
        public bool isActiveAndEnabled { get; }
    }

    public class Transform : Component, IEnumerable
    {
        public int childCount { get; }
        public Vector3 eulerAngles { get; set; }
        public Vector3 forward { get; set; }
        public Vector3 localScale { get; set; }
        public Matrix4x4 localToWorldMatrix { get; }
        public Vector3 lossyScale { get; }
        public Vector3 position { get; set; }
        public Quaternion rotation { get; set; }
        public Matrix4x4 worldToLocalMatrix { get; }
        public extern IEnumerator GetEnumerator();
        public extern void SetParent(Transform parent, bool worldPositionStays);
        public extern void SetPositionAndRotation(Vector3 position, Quaternion rotation);
    }

    public class MonoBehaviour : Behaviour { }
    public class ScriptableObject : Object
    {
        public static extern T CreateInstance<T>() where T : ScriptableObject;
    }
    public class TextAsset : Object { public string text { get; } }

    public class Application
    {
        public static string dataPath { get; }
        public static bool isEditor { get; }
        public static bool isPlaying { get; }
        public static string persistentDataPath { get; }
    }

    public class Debug
    {
        public static extern void Log(object message, Object context);
        public static extern void LogWarning(object message, Object context);
    }

    public class Time
    {
        public static float deltaTime { get; }
        public static double timeAsDouble { get; }
    }

    // Rendering

    public enum LightType { Directional }
    public enum RenderTextureFormat { ARGB32 }
    public enum RenderTextureReadWrite { sRGB }
    public enum TextureFormat { RGBA32 }

    public sealed class Camera : Behaviour
    {
        public static Camera main { get; }
        public float aspect { get; set; }
        public int cullingMask { get; set; }
        public float farClipPlane { get; set; }
        public float fieldOfView { get; set; }
        public float nearClipPlane { get; set; }
        public bool orthographic { get; set; }
        public float orthographicSize { get; set; }
        public RenderTexture targetTexture { get; set; }
        public bool useOcclusionCulling { get; set; }
        public extern void Render();
        public extern Ray ScreenPointToRay(Vector3 pos);
    }

    public class Texture : Object { }

    public class RenderTexture : Texture
    {
        public extern RenderTexture(
            int width, int height, int depth, RenderTextureFormat format, RenderTextureReadWrite readWrite);
        public static RenderTexture active { get; set; }
    }

    public sealed class Texture2D : Texture
    {
        public extern Texture2D(int width, int height, TextureFormat textureFormat, bool mipChain);
        public extern void Apply();
        public extern NativeArray<T> GetRawTextureData<T>() where T : struct;
        public extern void ReadPixels(Rect source, int destX, int destY, bool recalculateMipMaps);
        public extern void SetPixels32(Color32[] colors);
    }

    public class Material : Object
    {
        public extern Material(Material source);
        public extern Material(Shader shader);
        public Color color { get; set; }
    }

    public struct LOD
    {
        public Renderer[] renderers;
        public extern LOD(float screenRelativeTransitionHeight, Renderer[] renderers);
    }

    public class LODGroup : Component
    {
        public extern LOD[] GetLODs();
        public extern void SetLODs(LOD[] lods);
    }

    public class Graphics
    {
        public static extern void DrawMesh(
            Mesh mesh, Matrix4x4 matrix, Material material, int layer, Camera camera, int submeshIndex);
    }

    public sealed class Gizmos
    {
        public static Color color { get; set; }
        public static Matrix4x4 matrix { get; set; }
        public static extern void DrawWireCube(Vector3 center, Vector3 size);
    }

    public sealed class SystemInfo
    {
        public static GraphicsDeviceType graphicsDeviceType { get; }
        public static bool supportsAsyncGPUReadback { get; }
    }

    public sealed class Light : Behaviour { public LightType type { get; set; } }
    public sealed class Mesh : Object { public int subMeshCount { get; set; } }
    public sealed class MeshFilter : Component { public Mesh sharedMesh { get; set; } }
    public class Renderer : Component { }
    public sealed class RenderSettings : Object { public static bool fog { get; set; } }
    public sealed class Shader : Object { public static extern Shader Find(string name); }

    // Physics

    public enum QueryTriggerInteraction { Collide }
    public struct RaycastHit { public float distance { get; set; } }

    public class Collider : Component
    {
        public Bounds bounds { get; }
        public extern bool Raycast(Ray ray, out RaycastHit hitInfo, float maxDistance);
    }

    public class Physics
    {
        public static extern bool Raycast(
            Vector3 origin, Vector3 direction, out RaycastHit hitInfo, float maxDistance, int layerMask,
            QueryTriggerInteraction queryTriggerInteraction);
        public static extern void SyncTransforms();
    }

    // Terrain

    public sealed class Terrain : Behaviour
    {
        public static Terrain[] activeTerrains { get; }
        public bool drawTreesAndFoliage { get; set; }
        public TerrainData terrainData { get; set; }
        public static extern GameObject CreateTerrainGameObject(TerrainData assignTerrain);
        public extern void Flush();
        public extern Vector3 GetPosition();
        public extern float SampleHeight(Vector3 worldPosition);
    }

    public sealed class TerrainData : Object
    {
        public int alphamapHeight { get; }
        public int alphamapWidth { get; }
        public int heightmapResolution { get; set; }
        public int holesResolution { get; }
        public Vector3 size { get; set; }
        public TerrainLayer[] terrainLayers { get; set; }
        public TreeInstance[] treeInstances { get; set; }
        public TreePrototype[] treePrototypes { get; set; }
        public extern float[,,] GetAlphamaps(int x, int y, int width, int height);
        public extern float[,] GetHeights(int xBase, int yBase, int width, int height);
        public extern bool IsHole(int x, int y);
        public extern void SetHeights(int xBase, int yBase, float[,] heights);
        public extern void SetTreeInstances(TreeInstance[] instances, bool snapToHeightmap);
    }

    public struct TreeInstance
    {
        public Vector3 position;
        public float widthScale, heightScale, rotation;
        public Color32 color, lightmapColor;
        public int prototypeIndex;
    }

    public sealed class TerrainLayer : Object { }
    public sealed class TreePrototype { public GameObject prefab { get; set; } }

    // IMGUI

    public class GUI
    {
        public static extern void DrawTexture(Rect position, Texture image);
        public static extern void Label(Rect position, string text);
        public abstract class Scope : IDisposable { public extern void Dispose(); }
    }

    public class GUILayout
    {
        public static extern bool Button(string text, params GUILayoutOption[] options);
        public static extern void Label(string text, params GUILayoutOption[] options);
        public static extern void Label(string text, GUIStyle style, params GUILayoutOption[] options);
    }

    public class GUIContent { public extern GUIContent(string text); }
    public sealed class GUILayoutOption { }
    public class GUILayoutUtility { public static extern Rect GetAspectRect(float aspect); }
    public sealed class GUIStyle { }
}

namespace UnityEngine.Events
{
    public class UnityEvent { public extern void Invoke(); }
}

namespace UnityEngine.Networking
{
    // From Unity 6.5.
    public enum HttpForcedVersion { HTTP2 }

    public sealed class UnityHttpMessageHandler : System.Net.Http.DelegatingHandler
    {
        public HttpForcedVersion HttpForcedVersion { get; set; }
    }
}

namespace UnityEngine.Rendering
{
    public enum GraphicsDeviceType { Null }

    public static class AsyncGPUReadback
    {
        public static extern AsyncGPUReadbackRequest Request(
            Texture src, int mipIndex, TextureFormat dstFormat,
            Action<AsyncGPUReadbackRequest> callback = null);
        public static extern void WaitAllRequests();
    }

    public struct AsyncGPUReadbackRequest
    {
        public bool hasError { get; }
        public extern NativeArray<T> GetData<T>(int layer = 0) where T : struct;
    }

    public abstract class RenderPipeline
    {
        public static extern void SubmitRenderRequest<RequestData>(Camera camera, RequestData data);
        public static extern bool SupportsRenderRequest<RequestData>(Camera camera, RequestData data);
        public class StandardRequest { public RenderTexture destination; }
    }
}

namespace UnityEngine.SceneManagement
{
    public struct Scene
    {
        public bool isLoaded { get; }
        public string name { get; set; }
        public extern GameObject[] GetRootGameObjects();
    }

    public class SceneManager
    {
        public static int sceneCount { get; }
        public static extern Scene GetActiveScene();
        public static extern Scene GetSceneAt(int index);
    }
}

package dev.gpunode.operator.operands;

import dev.gpunode.core.operand.OperandFile;
import io.fabric8.kubernetes.api.model.KeyToPath;
import io.fabric8.kubernetes.api.model.KeyToPathBuilder;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.VolumeBuilder;
import io.fabric8.kubernetes.api.model.VolumeMountBuilder;
import io.fabric8.kubernetes.api.model.VolumeProjection;
import io.fabric8.kubernetes.api.model.VolumeProjectionBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Mounts the files of an operand from one projected volume. Text from a policy goes through an annotation of the pod, so no shell ever sees it. */
record FileMounts(List<OperandFile> files) {
    private static final String VOLUME = "files";

    /** Returns the annotations that the pod must have. */
    Map<String, String> annotations() {
        var annotations = new TreeMap<String, String>();
        for (var file : files) {
            if (file instanceof OperandFile.Text text) {
                annotations.put(annotationOf(text), text.content());
            }
        }
        return annotations;
    }

    void addTo(PodSpec pod) {
        var sources = new ArrayList<VolumeProjection>();
        for (var file : files) {
            var name = "file-" + sources.size();
            sources.add(sourceOf(file, name));
            var mount = new VolumeMountBuilder()
                    .withName(VOLUME)
                    .withSubPath(name)
                    .withMountPath(file.path())
                    .withReadOnly();
            pod.getContainers().forEach(container -> container.getVolumeMounts().add(mount.build()));
        }
        if (!sources.isEmpty()) {
            pod.getVolumes()
                    .add(new VolumeBuilder()
                            .withName(VOLUME)
                            .withNewProjected()
                            .withSources(sources)
                            .endProjected()
                            .build());
        }
    }

    /** A missing volume shows only in Events. So a Secret is optional here, and an init container reads its keys, which the pod's status does report. */
    private static VolumeProjection sourceOf(OperandFile file, String name) {
        var source = new VolumeProjectionBuilder();
        if (file instanceof OperandFile.ConfigMapKey entry) {
            source.withNewConfigMap()
                    .withName(entry.configMap())
                    .withItems(item(entry.key(), name))
                    .endConfigMap();
        } else if (file instanceof OperandFile.SecretKey entry) {
            source.withNewSecret()
                    .withName(entry.secret())
                    .withItems(item(entry.key(), name))
                    .withOptional()
                    .endSecret();
        } else {
            var field = "metadata.annotations['" + annotationOf(file) + "']";
            source.withNewDownwardAPI()
                    .addNewItem()
                    .withPath(name)
                    .withNewFieldRef("v1", field)
                    .endItem()
                    .endDownwardAPI();
        }
        return source.build();
    }

    private static KeyToPath item(String key, String path) {
        return new KeyToPathBuilder().withKey(key).withPath(path).build();
    }

    private static String annotationOf(OperandFile text) {
        return "files.gpunode.dev/" + text.path().substring(text.path().lastIndexOf('/') + 1);
    }
}

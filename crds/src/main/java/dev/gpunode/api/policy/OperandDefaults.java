package dev.gpunode.api.policy;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** The defaults of an operand's field. They become part of the schema, so the API server stores them in each policy, and a later release with other defaults changes no node. */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.RECORD_COMPONENT)
@interface OperandDefaults {
    String source();

    /** The image without a tag. It is empty if no public image exists. */
    String image();

    /** The version is empty if the admin must choose one. */
    String version() default "";
}
